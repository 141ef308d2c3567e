"""Whether a model follows a date in time, so that its use is to forecast."""

from collections.abc import Iterator

from betahat.data.blocks import Kind
from betahat.design.kinds import compared
from betahat.design.recipe import Recipe
from betahat.formula import Expression, Name
from betahat.formula.functions import function_of, unwrapped


def trend_of(recipe: Recipe) -> str | None:
    """The model's `time`, or else the first column of dates that enters as a line or a curve.

    A season, a comparison and the time between two dates are no trends. Nor is a date that is
    also a factor by its day or its year, as later rows then have no prediction.
    """
    absorbed = [v for term in recipe.formula.absorbed for v in term.variables]
    if (time := recipe.options.time) is not None:
        effects = [unwrapped(v.expression) for v in (*recipe.factors, *absorbed)]
        return None if Name(time) in effects else time
    factors = {name for v in (*recipe.factors, *absorbed) for name in _dates(v.expression, recipe)}
    for variable in recipe.numerics:
        dates = set(_dates(variable.expression, recipe))
        if len(dates) == 1 and not dates & factors:
            return dates.pop()
    return None


def _dates(expression: Expression, recipe: Recipe) -> Iterator[str]:
    """The dates within an expression that take it to new values as time goes on."""
    if isinstance(expression, Name):
        if recipe.columns[expression.name].kind is Kind.DATE:
            yield expression.name
        return
    function = function_of(expression)
    if not (function.is_wave or function.levels or compared(expression)):
        for operand in expression.operands:
            yield from _dates(operand, recipe)
