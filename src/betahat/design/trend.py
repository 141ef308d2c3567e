"""Whether a model follows a date in time, so that its use is to forecast."""

import re
from collections.abc import Iterator

from betahat.data.blocks import Kind
from betahat.design.kinds import compared
from betahat.design.recipe import Recipe
from betahat.formula import Expression, Name
from betahat.formula.functions import function_of, unwrapped

# The year in which a row was observed. A year of birth, or a number of years, has another name.
_YEAR = re.compile(
    r"(?i)(f|(fiscal|calendar|survey)[ _.]?)?year|yr|((회계|사업|기준|조사) ?)?[연년]도|년"
)


def trend_of(*recipes: Recipe) -> str | None:
    """The models' `time`, or else the first date that enters as a line or a curve, or else a year.

    A season, a comparison and the time between two dates are no trends. Nor is a date that is
    also a factor by its day or its year in any of the models, as later rows have no prediction.
    """
    effects = [(v.expression, r) for r in recipes for v in r.factors] + [
        (v.expression, r) for r in recipes for term in r.formula.absorbed for v in term.variables
    ]
    if (time := recipes[0].options.time) is not None:
        return None if any(unwrapped(e) == Name(time) for e, _ in effects) else time
    factors = {name for effect in effects for name in _dates(*effect)}
    curves = [set(_dates(v.expression, r)) for r in recipes for v in r.numerics]
    trends = [dates.pop() for dates in curves if len(dates) == 1 and not dates & factors]
    return min(trends, key=lambda name: any(is_year(name, r) for r in recipes), default=None)


def is_year(name: str, recipe: Recipe) -> bool:
    """Whether a column is a time by its name alone."""
    is_number = name in recipe.columns and recipe.columns[name].kind is Kind.NUMBER
    return is_number and name != recipe.options.time and bool(_YEAR.fullmatch(name))


def _dates(expression: Expression, recipe: Recipe) -> Iterator[str]:
    """The dates and years within an expression that take it to new values as time goes on."""
    if isinstance(expression, Name):
        if recipe.columns[expression.name].kind is Kind.DATE or is_year(expression.name, recipe):
            yield expression.name
        return
    function = function_of(expression)
    if not (function.is_wave or function.levels or compared(expression)):
        for operand in expression.operands:
            yield from _dates(operand, recipe)
