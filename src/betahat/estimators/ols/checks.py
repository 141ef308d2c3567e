"""A factor that is also the cluster is better absorbed."""

from collections.abc import Iterator
from dataclasses import replace

from betahat.errors import Note
from betahat.estimators.ols import LeastSquares
from betahat.formula import Name, Term, Variable, quote
from betahat.formula.functions import unwrapped
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.checks.findings import summary_findings

_MANY_LEVELS = 10


@summary_findings.override(LeastSquares)
def _found(model: Model) -> Iterator[Note]:
    formula, recipe = model.formula, model.design.recipe
    for column in (role.column for role in recipe.roles if role.name == "cluster"):
        own = [
            t
            for t in formula.terms
            if [unwrapped(v.expression) for v in t.variables] == [Name(column)]
        ]
        levels = model.design.levels(own[0].variables[0]) if own else None
        if levels and len(levels) >= _MANY_LEVELS and len(formula.terms) > 1:
            rest = tuple(term for term in formula.terms if term != own[0])
            absorbed = Term((Variable(Name(column), quote(column), column),))
            better = replace(formula, terms=rest, absorbed=(absorbed,)).expanded
            values = {"term": own[0].label, "levels": len(levels), "formula": better}
            yield Note("absorb_instead", Text("levels.absorb_instead", **values), (own[0].label,))
    yield from summary_findings.default(model)
