"""One model's error on held-out rows, beside its error on the training rows and the mean's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.folds import (
    SplitFit,
    fit_splits,
    require_room,
    with_intervals,
    with_smearing,
)
from betahat.analyses.validate.parts import Breakdown, Pieces, ScoredPart, WorstParts, parts_of
from betahat.analyses.validate.scheme import LEAVE_ONE_OUT, Scheme
from betahat.analyses.validate.scores import Errors, Scores
from betahat.analyses.validate.scoring import HeldOutScores, score
from betahat.analyses.validate.splits import Splits, repeated_plans
from betahat.commands import ScoreOptions
from betahat.design.frame import Frame
from betahat.design.kinds import level_columns
from betahat.design.trend import trend_of
from betahat.errors import DataError, Note
from betahat.lazy import cached_property
from betahat.messages import Mention, Text
from betahat.model.estimator import Estimator, overridable
from betahat.model.fitted_rows import FittedRows
from betahat.model.fitting import fit_rows, model_of
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.spread import spread_note
from betahat.passes.rows import Rows
from betahat.results.checks.check import RowSums, gather
from betahat.results.checks.heteroskedasticity import VARIANCE_SUMS
from betahat.results.spread import assumes_one_variance, error_spread

# The held-out rows that are divided by a column on request, and unasked by the first predictors.
_MOST_ROWS, _SAMPLED_ROWS, _MOST_COLUMNS = 2_000_000, 20_000, 50


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Model
    """The fit to all rows."""
    scheme: Scheme
    held_out: HeldOutScores
    training: Errors
    """A hold-out's on its own training rows; with folds, that of the fit to all rows."""
    notes: tuple[Note, ...]

    @cached_property
    def parts(self) -> list[ScoredPart]:
        """By the columns that were asked for."""
        return self._parts(self.held_out.pieces[0])

    @cached_property
    def worst(self) -> WorstParts:
        """Among those and the parts by each predictor."""
        if self.model.estimate.is_perfect:
            return WorstParts.of([], None)
        parts = [*self.parts, *self._parts(self.held_out.pieces[1])]
        return WorstParts.of(parts, self.model.options.level)

    def _parts(self, pieces: Pieces) -> list[ScoredPart]:
        recipe = self.model.design.recipe
        factors = level_columns(variable.expression for variable in recipe.factors)
        return list(parts_of(pieces, recipe.columns, set(factors)))

    @property
    def estimator(self) -> Estimator:
        return self.model.estimator

    @property
    def scores(self) -> Scores:
        return self.held_out.scores[0]

    @property
    def split_count(self) -> int:
        return self.model.nobs if self.scheme.name == LEAVE_ONE_OUT else len(self.held_out.splits)

    @property
    def std_error(self) -> float:
        """Repeats test the same rows again, so their errors do not add up to more certainty."""
        return np.nan if (self.scheme.repeats or 1) > 1 else self.held_out.std_error()

    @property
    def coverage(self) -> float:
        """A perfect fit has intervals of no width, so rounding would decide their coverage."""
        return np.nan if self.model.estimate.is_perfect else self.scores.coverage

    @property
    @np.errstate(over="ignore")
    def spread(self) -> dict[str, Any] | None:
        """How the RMSE or the deviance varies between splits."""
        each = np.array([split.scores[0].errors.value for split in self.held_out.splits])
        each, key = each[~np.isnan(each)], self.held_out.measure
        if len(each) < 2 or self.scheme.name == LEAVE_ONE_OUT:
            return None
        low, high, sd = float(each.min()), float(each.max()), float(each.std(ddof=1))
        return {"splits": len(each), f"{key}_low": low, f"{key}_high": high, f"{key}_sd": sd}


def evaluate(rows: Rows, scheme: Scheme, asked: ScoreOptions | None = None) -> Evaluation:
    """The recipe must read the columns by which the scores are `asked` for."""
    scheme = scheme.suited_to(rows)
    model = fit_rows(rows) if scheme.name == LEAVE_ONE_OUT else fit_if_room(rows)
    if scheme.column is None and scheme.folds == model.nobs:
        scheme = replace(scheme, folds=LEAVE_ONE_OUT)
    scoring = score_left_out if scheme.name == LEAVE_ONE_OUT else _score_splits
    asked = asked or ScoreOptions()
    others = [name for name in rows.recipe.predictors if name not in asked.by][:_MOST_COLUMNS]
    tested = model.nobs * (scheme.holdout or 1)
    breakdowns = (
        Breakdown(asked.by, _MOST_ROWS * bool(asked.by) / tested),
        Breakdown(others, _SAMPLED_ROWS / tested),
    )
    held_out, training = scoring(model, scheme, asked.interval, breakdowns)
    # These are about the errors of coefficients, which validation does not show.
    notes = [note for note in model.notes if note.code not in ("leverage_one", "too_few_clusters")]
    notes += [*held_out.notes(), *scheme_notes(rows, scheme)]
    if asked.interval == "prediction" and (spread := error_spread(model)) and spread.terms:
        notes.append(spread_note(spread.terms))
    return Evaluation(model, scheme, held_out, training, tuple(notes))


@overridable("validate")
def score_left_out(
    model: Model, scheme: Scheme, interval: str, breakdowns: Sequence[Breakdown]
) -> tuple[HeldOutScores, Errors]:
    """The scores of each row predicted from all others, and the errors on the training rows."""
    return _score_splits(model, scheme, interval, breakdowns)


def _score_splits(
    model: Model, scheme: Scheme, interval: str, breakdowns: Sequence[Breakdown]
) -> tuple[HeldOutScores, Errors]:
    rows, held_out, training = model.training_rows, [], []
    for done, splits in enumerate(repeated_plans(rows, scheme, model.tally)):
        progress.report(Text("validation.fitting_splits"), done / (scheme.repeats or 1))
        fits: Iterable[SplitFit] = fit_each(model, splits)
        if scheme.holdout is None:
            training.append(training_errors(model, interval))
        else:
            (only,) = fits = list(fits)
            own = rows.within(splits.training(0)).filled(only.design.learned.fills)
            training.append(own.reduce(partial(_split_errors, only)))
        fits = (
            with_intervals(model, splits, split, fitted, interval)
            for split, fitted in enumerate(fits)
        )
        held_out.append(score(rows, splits, [fits], breakdowns=() if done else breakdowns))
    return reduce(HeldOutScores.merge, held_out), reduce(Errors.merge, training)


def fit_if_room(rows: Rows, held: int = 1) -> Model:
    """The fit to all rows, unless `require_room` refuses the fits that are to follow it."""
    design, rows, notes = learn(rows)
    require_room(design, held)
    estimate, tally = rows.estimator.fit(rows, design)
    return model_of(rows.knowing(tally), design, estimate, tally, notes)


def fit_each(model: Model, splits: Splits) -> Iterator[SplitFit]:
    """The model fitted again for each split, whose training rows must be enough for it."""
    rows = model.training_rows
    require_room(model.design)
    fits = with_smearing(rows, splits, fit_splits(rows, splits, model.design))
    for split, fitted in enumerate(fits, 1):
        if fitted.estimate.df_resid < 1:
            raise too_few_training(model, split, fitted.estimate.nobs)
        yield fitted


def too_few_training(model: Model, split: int, rows: int) -> DataError:
    values = {"split": split, "rows": rows, "count": model.linear.rank}
    return DataError(Text("validation.too_few_training", **values))


def training_errors(model: Model, interval: str) -> Errors:
    """The test of unequal variance, which the intervals will ask for, shares this pass."""
    tested = interval == "prediction" and assumes_one_variance(model)
    gather(model, [_TRAINING_ERRORS, *[VARIANCE_SUMS] * tested])
    return _TRAINING_ERRORS.of(model)


@np.errstate(over="ignore")
def _errors(rows: FittedRows) -> Errors:
    fitted = SplitFit(rows.design, rows.estimate)
    return Errors.under(fitted, rows.response, rows.fitted, rows.weights)


_TRAINING_ERRORS = RowSums("training_errors", _errors)


def _split_errors(fitted: SplitFit, frame: Frame) -> Errors:
    return _errors(fitted.estimate.rows(fitted.design, frame))


def scheme_notes(rows: Rows, scheme: Scheme) -> list[Note]:
    """What the options mean for the scores."""
    options, notes = rows.recipe.options, []
    if scheme.follows_trend:
        text = Text("validation.later_periods", column=scheme.time)
        notes.append(Note("later_periods", text, (str(scheme.time),)))
    elif scheme.time is None and (trend := trend_of(rows.recipe)):
        text = Text("validation.trend_shuffled", column=trend, time=Mention("time", trend))
        notes.append(Note("trend_shuffled", text, (trend,)))
    if options.weights is not None:
        text = Text("validation.weighted", column=options.weights)
        notes.append(Note("weighted_scores", text, (options.weights,)))
    if options.cluster is not None and scheme.column is None:
        text = Text("validation.clusters_split", column=options.clusters[0])
        notes.append(Note("clusters_split", text, options.clusters))
    if options.searched is not None:
        notes.append(Note("searched_scores", Text("selection.searched_scores")))
    return notes
