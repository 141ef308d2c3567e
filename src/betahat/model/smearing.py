"""The smearing of a fit whose response is logged or rooted, and what it gives each row."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.model.estimate import Estimate
from betahat.model.model import Model, once
from betahat.model.new_rows import NewRows
from betahat.model.residuals import residual_sums
from betahat.model.scale import Smearing, response_scale
from betahat.model.spread import ErrorSpread, are_surveyed
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.rows import Rows

# So many rows fix the smearing of a logarithm to about a thousandth of its variance.
_MOST_SMEARED = 1_000_000


@once
def smearing(model: Model) -> tuple[float, ...]:
    """The `Smearing` of a logged or rooted response. An `ErrorSpread` has its own."""
    if (scale := response_scale(model.formula)) is None:
        return ()
    if is_pooled(model.design, model.estimate):
        return scale.pooled(residual_sums(model).smears / model.nobs, model.estimate.df_resid)
    return unequal_smearing(model.training_rows, model.design, model.estimate)


def is_pooled(design: Design, estimate: Estimate) -> bool:
    """Whether the residuals' plain means give the smearing."""
    return design.recipe.options.weights is None and not estimate.is_shrunk


def unequal_smearing(
    rows: Rows, design: Design, estimate: Estimate, spread: ErrorSpread | None = None
) -> Smearing:
    """From the `rows` that gave this estimate, whose response is logged or rooted."""
    scale = response_scale(design.formula)
    assert scale
    found = rows.reduce(partial(_smeared, design, estimate, spread))
    means, residuals, weights, sizes = np.hstack(found)
    if squares := np.dot(weights, residuals**2):
        residuals *= np.sqrt(estimate.error_squares(residuals, weights, means) / squares)
    is_survey = are_surveyed(residuals * np.sqrt(weights) / sizes, weights)
    return scale.unequal(residuals, weights, sizes, power=0 if is_survey else 1)


def _smeared(
    design: Design, estimate: Estimate, spread: ErrorSpread | None, frame: Frame
) -> list[Matrix]:
    new = NewRows(design, frame.keeping(frame.sampled(_MOST_SMEARED / estimate.nobs)))
    if not new.frame.size:
        return []
    means = estimate.link.mean(estimate.predictor(design, new.frame, new.matrix))
    residuals, weights = (
        estimate.rows(design, new.frame).response - means,
        design.weights(new.frame),
    )
    sizes = spread.row_sizes(new.matrix)[0] if spread else 1.0
    columns = means, residuals, 1.0 if weights is None else weights, sizes
    found = np.array(np.broadcast_arrays(*columns))
    # A row that the fit set aside, such as one alone in its level, has no mean.
    return [found[:, ~np.isnan(means)]]


def row_smearing(
    own: Iterable[Any], spread: ErrorSpread | None, matrix: BlockMatrix, weights: Vector | float
) -> tuple[Smearing, Vector | float]:
    """The spread's smearing or else the fit's `own`, and each row's variance above the usual."""
    found = Smearing(*(spread.smearing if spread else own))
    sizes, errors = spread.row_sizes(matrix) if spread else (1.0, 0.0)
    found = found._replace(error=np.hypot(found.error, 2 * errors))
    return found, found.slope * (sizes**2 / weights**found.power - found.usual)
