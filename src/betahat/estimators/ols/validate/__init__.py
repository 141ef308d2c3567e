"""Validation without refits: folds from moments, and leave-one-out from leverages."""

from collections.abc import Sequence
from dataclasses import replace

from betahat.analyses.validate.evaluation import score_left_out, too_few_training, training_errors
from betahat.analyses.validate.folds import fit_splits
from betahat.analyses.validate.parts import Breakdown
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Errors
from betahat.analyses.validate.scoring import HeldOutScores, score
from betahat.analyses.validate.splits import Splits, used_rows
from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.validate.folds import shares_design, solve_splits
from betahat.estimators.ols.validate.leave_one_out import LeaveOneOutFit
from betahat.model.model import Model
from betahat.results.spread import error_spread

fit_splits.override(LeastSquares)(solve_splits)


@score_left_out.override(LeastSquares)
def _from_leverages(
    model: Model, scheme: Scheme, interval: str, breakdowns: Sequence[Breakdown]
) -> tuple[HeldOutScores, Errors]:
    rows = model.training_rows
    if not shares_design(rows):
        return score_left_out.default(model, scheme, interval, breakdowns)
    if model.estimate.df_resid < 2:
        raise too_few_training(model, 1, model.nobs - 1)
    training = training_errors(model, interval)
    used = used_rows(rows, model.tally)
    fitted = LeaveOneOutFit.of(model, used, training.centre)
    fitted = replace(fitted, spread=error_spread(model) if interval == "prediction" else None)
    scored = score(rows, Splits.testing_all(used, scheme), [[fitted]], breakdowns=breakdowns)
    return replace(scored, splits=(replace(scored.splits[0], n_train=model.nobs - 1),)), training
