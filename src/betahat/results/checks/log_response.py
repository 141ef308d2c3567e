"""The remedy that several checks share: the same formula with the log of the response."""

from betahat.data.blocks import Kind
from betahat.formula import Name
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import residual_statistics
from betahat.numerics.summaries import Range
from betahat.results.checks.check import RESIDUAL_SUMS, RowSums

MATERIAL_SKEW = 0.5


def _range(rows: FittedRows) -> Range:
    return Range.of(rows.response)


_RANGE = RowSums("response_range", _range)
LOG_SUMS = (RESIDUAL_SUMS, _RANGE)


def logged_formula(model: Model) -> str | None:
    """`None` unless the log exists, and residuals that should be normal lean to the right."""
    formula, column = model.formula, model.formula.response.expression
    if not isinstance(column, Name) or model.design.recipe.columns[column.name].kind != Kind.NUMBER:
        return None
    response = _RANGE.of(model)
    if (
        not model.estimate.has_normal_errors
        or response.low < 0
        or response.low == 0 < response.high <= 1
    ):
        return None
    if not residual_statistics(model).skew >= MATERIAL_SKEW:
        return None
    text = formula.text if formula.text.count("~") == 1 else formula.expanded
    right = text[text.index("~", len(formula.response.text)) :]
    return f"{'log' if response.low > 0 else 'log1p'}({formula.response.text}) {right}"
