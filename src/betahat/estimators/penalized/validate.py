"""Each split chooses its own strength, in folds of its training rows alone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from betahat.analyses.validate.document import predicted_against_actual
from betahat.analyses.validate.folds import SplitFit, fit_splits, refit, refit_splits
from betahat.analyses.validate.scores import own_scores
from betahat.analyses.validate.splits import Splits, strata
from betahat.design.design import Design
from betahat.estimators.glm.validate import event_scores, event_strata, held_out_calibration
from betahat.estimators.penalized import Penalized
from betahat.estimators.penalized.fitting import penalized_fit
from betahat.passes.rows import Rows

own_scores.override(Penalized)(event_scores)
strata.override(Penalized)(event_strata)
predicted_against_actual.override(Penalized)(held_out_calibration)


@fit_splits.override(Penalized)
def _in_like_folds(rows: Rows, splits: Splits, design: Design | None = None) -> Iterator[SplitFit]:
    """The inner folds hold out what the outer ones do: rows, whole groups or later periods."""
    inner = replace(splits.scheme, holdout=None, folds=None, repeats=None, seed=None)
    return refit_splits(rows, splits, partial(refit, fit=partial(penalized_fit, scheme=inner)))
