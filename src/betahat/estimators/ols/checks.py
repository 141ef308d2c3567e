"""The summary of least squares points to a model that suits the response or the clusters better."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from betahat.errors import Note
from betahat.estimators.ols import LeastSquares
from betahat.formula import Name, Term, Variable, quote
from betahat.formula.functions import unwrapped
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.results.checks.check import RowSums, gather, obstacle
from betahat.results.checks.findings import summary_findings, summary_sums

_MANY_LEVELS = 10


def _shape(rows: FittedRows) -> tuple[bool, bool, int, int]:
    """Whether some value is no count, or is above 1; and the fits below 0 and above 1."""
    y = rows.response
    if y.min() < 0 or (y[:64] % 1).any() or (y != np.rint(y)).any():
        return True, True, 0, 0
    fitted = rows.fitted
    return False, bool(y.max() > 1), int((fitted < -1e-9).sum()), int((fitted > 1 + 1e-9).sum())


_SHAPE = RowSums("response_shape", _shape)


def _absorbing_notes(model: Model) -> Iterator[Note]:
    """The dummies of a factor that is also the cluster inflate the errors."""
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


@summary_findings.override(LeastSquares)
def _findings(model: Model) -> Iterator[Note]:
    if not obstacle(model):
        gather(model, [*summary_sums(model), _SHAPE])
    yield from _absorbing_notes(model)
    yield from summary_findings.default(model)
    if obstacle(model) or not model.formula.terms:
        return
    is_other, is_above_one, below, above = _SHAPE.of(model)
    name = model.formula.response.label
    if not is_above_one:
        outside = Text("glm.outside_unit", count=below + above) if below + above else ""
        yield Note("other_family", Text("glm.try_binomial", name=name, outside=outside), (name,))
    elif not is_other and below:
        yield Note("other_family", Text("glm.try_counts", name=name, count=below), (name,))
