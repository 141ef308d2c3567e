"""The few findings that a summary carries unasked."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from betahat.errors import DataError, Note
from betahat.inference.estimates import has_errors
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model, once
from betahat.passes.threads import steady_blas
from betahat.results.checks.autocorrelation import RESPONSE_ORDER, autocorrelation_notes
from betahat.results.checks.check import (
    RESIDUAL_SUMS,
    RowSums,
    gather,
    has_plain_residuals,
    obstacle,
)
from betahat.results.checks.collinearity import check_collinearity
from betahat.results.checks.leverage import DECIDING_ROWS, leverage_notes
from betahat.results.checks.robust_errors import SUMMARY_HC3_SUMS, error_notes
from betahat.results.checks.staggered import staggered_notes

FEW_CLUSTERS = 30


@once
def findings(model: Model) -> list[Note]:
    notes: list[Note] = []
    if 0 < (clusters := model.covariance.clusters or 0) < FEW_CLUSTERS:
        key = "clustering.few_clusters" if model.options.clusters else "periods.few_times"
        notes.append(Note("few_clusters", Text(key, count=clusters)))
    # A fit keeps the notes found so far when its file has since been moved or changed.
    with steady_blas(model.design.width), suppress(DataError):
        notes.extend(summary_findings(model))
        notes.extend(staggered_notes(model))
    return notes


def summary_sums(model: Model) -> list[RowSums[Any]]:
    """An estimator with findings of its own gathers theirs with these, in one pass."""
    if model.estimate.has_normal_errors:
        return [RESIDUAL_SUMS, RESPONSE_ORDER, SUMMARY_HC3_SUMS, DECIDING_ROWS]
    return [DECIDING_ROWS]


@overridable("checks")
def summary_findings(model: Model) -> Iterator[Note]:
    """Those that need the rows share the pass that the summary makes for its residuals."""
    if not has_errors(model):
        return
    if (collinearity := check_collinearity(model)).warns:
        yield Note("collinearity", collinearity.message, collinearity.terms)
    if obstacle(model) or not model.estimate.has_scores:
        return
    is_normal = model.estimate.has_normal_errors
    gather(model, summary_sums(model))
    yield from leverage_notes(model)
    if is_normal:
        yield from error_notes(model)
    if is_normal and has_plain_residuals(model):
        yield from autocorrelation_notes(model)
