"""All the checks, from one shared pass over the rows."""

from functools import partial
from typing import Any

import numpy as np

from betahat.data.blocks import Kind
from betahat.errors import Note
from betahat.formula import Name
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.residuals import ResidualSums, residual_statistics, residual_sums
from betahat.numerics.summaries import Range
from betahat.passes.threads import steady_blas
from betahat.results.checks.autocorrelation import Neighbours, check_autocorrelation
from betahat.results.checks.check import Check, has_robust_errors
from betahat.results.checks.collinearity import check_collinearity
from betahat.results.checks.fragility import check_fragility
from betahat.results.checks.heteroskedasticity import check_heteroskedasticity, variance_sums
from betahat.results.checks.influence import check_influence, influence_sums, influential_rows
from betahat.results.checks.nonlinearity import Powers, check_nonlinearity
from betahat.results.checks.normality import MATERIAL_SKEW, check_normality, shape_sums
from betahat.results.checks.outliers import check_outliers, outlier_sums
from betahat.results.checks.sandwich import Sandwich

NAMES = (
    "collinearity",
    "heteroskedasticity",
    "nonlinearity",
    "normality",
    "autocorrelation",
    "outliers",
    "influence",
    "fragility",
)
_MOST_SLOPES = 200


@once
def checkup(model: Model) -> dict[str, Check]:
    """Each check by its name. One that this model does not allow is there too, as skipped."""
    obstacle = _obstacle(model)
    with steady_blas(model.design.width):
        rest = [Check("skipped", obstacle)] * (len(NAMES) - 1) if obstacle else _of_rows(model)
        return dict(zip(NAMES, [check_collinearity(model), *rest], strict=True))


def warnings(model: Model) -> list[Note]:
    """A note for each check that failed, with the check's name as its code."""
    checks = checkup(model).items()
    return [Note(name, c.sentences, c.terms) for name, c in checks if c.verdict == "warning"]


def _obstacle(model: Model) -> Text | None:
    if model.rows is None:
        return Text("checks.needs_data")
    if not model.solution.rss:
        return Text("checks.perfect_fit")
    return Text("checks.too_few_rows") if model.solution.df_resid < 3 else None


def _of_rows(model: Model) -> list[Check]:
    powers, sandwich = Powers.of(model), None
    if not has_robust_errors(model):
        sandwich = Sandwich.of(model, np.flatnonzero(model.solution.kept), _MOST_SLOPES)
    sums = model.reduce(partial(_sums, powers, sandwich))
    model.known[residual_sums.__name__] = sums["residuals"]
    logged, removal = _logged(model, sums["response"]), influential_rows(model, sums["influence"])
    under_hc3 = sandwich.changes(model, sums["sandwich"]) if sandwich else []
    return [
        check_heteroskedasticity(model, sums["variance"], logged),
        check_nonlinearity(model, powers, sums["curves"], logged),
        check_normality(model, sums["shape"], logged),
        check_autocorrelation(model, sums["neighbours"]),
        check_outliers(model, sums["outliers"]),
        check_influence(model, sums["influence"][0], removal),
        check_fragility(model, under_hc3, removal),
    ]


def _sums(powers: Powers, sandwich: Sandwich | None, rows: FittedRows) -> dict[str, Any]:
    return {
        "residuals": ResidualSums.of(rows),
        "response": Range.of(rows.response),
        "variance": variance_sums(rows),
        "curves": powers.sums(rows),
        "shape": shape_sums(rows),
        "neighbours": Neighbours.of(rows),
        "outliers": outlier_sums(rows),
        "influence": influence_sums(rows),
        "sandwich": sandwich.sums(rows) if sandwich else None,
    }


def _logged(model: Model, response: Range) -> str | None:
    """The formula with the response's log, if that exists and the residuals lean to the right."""
    formula, column = model.formula, model.formula.response.expression
    if not isinstance(column, Name) or model.design.recipe.columns[column.name].kind != Kind.NUMBER:
        return None
    is_share = response.low == 0 and response.high <= 1
    if response.low < 0 or is_share or not residual_statistics(model).skew >= MATERIAL_SKEW:
        return None
    text = formula.text if formula.text.count("~") == 1 else formula.expanded
    right = text[text.index("~", len(formula.response.text)) :]
    return f"{'log' if response.low > 0 else 'log1p'}({formula.response.text}) {right}"
