"""One model's error on held-out rows, beside its error on the training rows and the mean's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.fitted import DesignRows, Fitted
from betahat.analyses.validate.folds import (
    fit_splits,
    shares_design,
    with_covariance,
    with_smearing,
)
from betahat.analyses.validate.leave_one_out import LeftOut
from betahat.analyses.validate.scheme import LEAVE_ONE_OUT, Scheme
from betahat.analyses.validate.scores import Errors, Scores
from betahat.analyses.validate.scoring import Scoreboard, score
from betahat.analyses.validate.splits import Splits, repeated_plans, used_rows
from betahat.design.frame import Frame
from betahat.errors import DataError, Note
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.residuals import smearing
from betahat.model.scale import response_scale
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Model
    """The fit to all rows."""
    scheme: Scheme
    board: Scoreboard
    training: Errors
    """A hold-out's on its own training rows; with folds, that of the fit to all rows."""
    notes: tuple[Note, ...]

    @property
    def scores(self) -> Scores:
        return self.board.scores[0]

    @property
    def split_count(self) -> int:
        is_each_row = self.scheme.name == LEAVE_ONE_OUT
        return self.model.solution.nobs if is_each_row else len(self.board.trials)

    @property
    def rmse_std_error(self) -> float:
        """Repeats test the same rows again, so their errors do not add up to more certainty."""
        return np.nan if (self.scheme.repeats or 1) > 1 else self.board.rmse_std_error()

    @property
    def coverage(self) -> float:
        """A perfect fit has intervals of no width, which rounding alone falls in or out of."""
        return self.scores.coverage if self.model.solution.rss else np.nan

    @property
    def spread(self) -> dict[str, Any] | None:
        """How the RMSE varies between splits."""
        each = np.array([trial.scores[0].rmse for trial in self.board.trials])
        each = each[~np.isnan(each)]
        if len(each) < 2 or self.scheme.name == LEAVE_ONE_OUT:
            return None
        low, high, sd = float(each.min()), float(each.max()), float(each.std(ddof=1))
        return {"splits": len(each), "rmse_low": low, "rmse_high": high, "rmse_sd": sd}


def evaluate(rows: Rows, scheme: Scheme) -> Evaluation:
    model = fit_rows(rows)
    rows = model.training_rows
    if scheme.column is None and scheme.folds == model.solution.nobs:
        scheme = replace(scheme, folds=LEAVE_ONE_OUT)
    if scheme.name == LEAVE_ONE_OUT and shares_design(rows):
        board, training = _from_leverages(model, scheme)
    else:
        rounds = []
        for done, splits in enumerate(repeated_plans(rows, scheme, model.tally)):
            progress.report(Text("validation.fitting_splits"), done / (scheme.repeats or 1))
            rounds.append(_from_splits(model, splits, plotted=not done))
        board = reduce(Scoreboard.merge, (board for board, _ in rounds))
        training = reduce(Errors.merge, (training for _, training in rounds))
    # These are about the errors of coefficients, which validation does not show.
    notes = [note for note in model.notes if note.code not in ("leverage_one", "too_few_clusters")]
    notes += [*board.notes(), *scheme_notes(rows, scheme)]
    return Evaluation(model, scheme, board, training, tuple(notes))


def fit_each(model: Model, splits: Splits) -> Iterator[Fitted]:
    """The model fitted again for each split, whose training rows must be enough for it."""
    rows = model.training_rows
    fits = with_smearing(rows, splits, fit_splits(rows, splits, model.design))
    for split, fitted in enumerate(fits, 1):
        if fitted.solution.df_resid < 1:
            _refuse_training(model, split, fitted.solution.nobs)
        yield fitted


def _refuse_training(model: Model, split: int, rows: int) -> None:
    values = {"split": split, "rows": rows, "count": model.solution.rank}
    raise DataError(Text("validation.too_few_training", **values))


def _from_splits(model: Model, splits: Splits, *, plotted: bool) -> tuple[Scoreboard, Errors]:
    rows = model.training_rows
    fits: Iterable[Fitted] = fit_each(model, splits)
    if splits.scheme.holdout is None:
        training = _own_errors(rows, _as_fitted(model))
    else:
        (only,) = fits = list(fits)
        training = _own_errors(rows.within(splits.training(0)), only)
    fits = (with_covariance(rows, splits, split, fitted) for split, fitted in enumerate(fits))
    return score(rows, splits, [fits], plotted=plotted), training


def _from_leverages(model: Model, scheme: Scheme) -> tuple[Scoreboard, Errors]:
    rows, whole = model.training_rows, _as_fitted(model)
    if model.solution.df_resid < 2:
        _refuse_training(model, 1, model.solution.nobs - 1)
    training, used = _own_errors(rows, whole), used_rows(rows, model.tally)
    factors = np.array(smearing(model)) if response_scale(model.formula) else None
    whole = replace(whole, mean=training.centre, smearing=factors)
    left_out = LeftOut.of(whole, rows, used, model.tally.weight)
    board = score(rows, Splits.testing_all(used, scheme), [[left_out]], plotted=True)
    trial = replace(board.trials[0], n_train=model.solution.nobs - 1)
    return replace(board, trials=(trial,)), training


def _as_fitted(model: Model) -> Fitted:
    levels = model.design.learned.levels
    counts = {code: np.array(list(rows.values())) for code, rows in levels.items()}
    return Fitted(model.design, model.solution, np.nan, counts)


def _own_errors(rows: Rows, fitted: Fitted) -> Errors:
    return rows.reduce(partial(_errors, fitted))


def _errors(fitted: Fitted, frame: Frame) -> Errors:
    rows = DesignRows.of(fitted.design, frame)
    with np.errstate(over="ignore"):
        return Errors.of(rows.response, fitted.values(rows.matrix), rows.matrix.weights)


def scheme_notes(rows: Rows, scheme: Scheme) -> list[Note]:
    """What the options mean for the scores."""
    options, notes = rows.recipe.options, []
    if options.weights is not None:
        text = Text("validation.weighted", column=options.weights)
        notes.append(Note("weighted_scores", text, (options.weights,)))
    if options.cluster is not None and scheme.column is None:
        text = Text("validation.clusters_split", column=options.cluster)
        notes.append(Note("clusters_split", text, (options.cluster,)))
    if options.searched is not None:
        notes.append(Note("searched_scores", Text("selection.searched_scores")))
    return notes


def holdout_content(board: Scoreboard, model: int = 0) -> dict[str, Any]:
    """The scores as JSON. `n_train` is a split's, on average; `n_test` is over all splits."""
    scores = board.scores[model]
    return {
        "n_train": round(sum(trial.n_train for trial in board.trials) / len(board.trials)),
        "n_test": scores.n_test,
        "n_unpredicted": scores.n_unpredicted,
        **scores.errors.content(),
        "baseline": scores.baseline.content(),
        "original": scores.original and scores.original.content(),
    }
