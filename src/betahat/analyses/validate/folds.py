"""The fit to each split's training rows, and its predictions for the rows that were held out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import BetahatError, DataError
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.estimate import Estimate
from betahat.model.estimator import Estimator, overridable
from betahat.model.fitted_rows import FittedRows
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.new_rows import Causes, Flags, NewRows
from betahat.model.sandwich import estimate_covariance
from betahat.model.scale import ResponseScale, response_scale
from betahat.model.smearing import is_pooled, row_smearing, unequal_smearing
from betahat.model.spread import ErrorSpread
from betahat.numerics.arrays import Mask, Vector
from betahat.passes.rows import Rows
from betahat.results.spread import learn_spread, may_be_survey, unequal_terms

# The cells of the square matrices, one for each split, that may be held at once.
_MOST_CELLS = 1 << 23
_MOST_LEVELS = 5000
# Among more rows, all splits take the verdict on unequal variance from the fit to all of them.
_MOST_ROWS_TESTED_BY_SPLIT = 20_000
# Among the causes, the only one whose rows are still scored.
SEPARATED = ("separated", "")


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """`predicted` is NaN where there is no prediction, and `covered` where there is no interval."""

    actual: Vector
    predicted: Vector
    weights: Vector | None
    mean: Vector | float
    """What the mean alone predicts."""
    causes: Causes
    covered: Vector | None
    """1 where the prediction interval holds the actual value, and 0 where it does not."""
    original: tuple[Vector, Vector] | None
    """`actual` and `predicted` in the units of a response that was logged or rooted."""

    def in_units(self, original: bool) -> tuple[Vector, Vector]:
        return (original and self.original) or (self.actual, self.predicted)


@dataclass(frozen=True, eq=False)
class SplitFit:
    """The fit to a split's training rows, on a design that other splits may share."""

    design: Design
    estimate: Estimate
    mean: float = np.nan
    """Of the response, for each unit of exposure where there is one."""
    absent: Mapping[str, Mask] = field(default_factory=dict)
    """By a factor's code, the levels of a shared design that the training rows lack."""
    covariance: Covariance | None = None
    """Given where prediction intervals are wanted."""
    smearing: Iterable[float] | None = None
    """A `Smearing`, given where predictions are wanted in the original units too."""
    spread: ErrorSpread | None = field(default=None, kw_only=True)
    """Given where the variance is unequal."""
    scores_all: bool = field(default=False, kw_only=True)
    """Whether the mean stands in for a missing prediction, so that all fits have the same rows."""

    @property
    def estimator(self) -> Estimator:
        return self.design.recipe.estimator

    def predict(self, rows: NewRows) -> HeldOutPredictions:
        estimate, flags = self.estimate, Flags(rows.frame.size, first_cause_only=True)
        mean = self.mean * _exposure(self.design, estimate, rows.frame)
        stand_ins = self._stand_ins(rows, mean, flags)
        predictor = rows.predictor(estimate, flags, self.absent)
        observed, covered = estimate.rows(self.design, rows.frame), None
        if self.covariance:
            covered = self._covered(self.covariance, rows, predictor, observed)
        predicted = np.where(np.isnan(predictor), stand_ins, estimate.link.mean(predictor))
        original = self.in_original_units(rows, predicted, self.smearing)
        # Each split scales the weights by their mean in its own training rows.
        weights = None if observed.weights is None else observed.weights * estimate.unit_weight
        found = observed.response, predicted, weights, mean
        return HeldOutPredictions(*found, flags.causes, covered, original)

    def _stand_ins(self, rows: NewRows, mean: Vector | float, flags: Flags) -> Vector | float:
        """For rows without a predictor. If left out, they would be missing from this fit alone."""
        otherwise = mean if self.scores_all else np.nan
        if (means := self.estimate.separated_means(rows.matrix, mean)) is None:
            return otherwise
        is_separated = ~np.isnan(means)
        # The matrix has the reference in place of an unseen level.
        for code in self.design.learned.levels:
            is_separated &= rows.values[code] >= 0
        flags.mark(is_separated, *SEPARATED, "inestimable")
        return np.where(is_separated, means, otherwise)

    def _covered(
        self, covariance: Covariance, rows: NewRows, predictor: Vector, observed: FittedRows
    ) -> Vector:
        estimate, level = self.estimate, self.design.recipe.options.level
        weights: Any = 1.0 if observed.weights is None else observed.weights
        if self.spread:
            weights = self.spread.precisions(rows.matrix, weights, level)

        def covers(at: Any, variances: Any) -> Vector:
            own = weights[at] if np.ndim(weights) else weights
            limits = estimate.prediction_limits(predictor[at], variances, own, covariance.df, level)
            return coverage(observed.response[at], *limits)

        if covariance.blind is not None or not estimate.has_normal_errors:
            return covers(slice(None), estimate.predictor_variances(covariance, rows))
        # The predictor's variance only widens an interval, so most rows are covered without it.
        covered = covers(slice(None), 0.0)
        if len(missed := np.flatnonzero(covered == 0)):
            few = rows.take(missed, rows.matrix.take(missed))
            covered[missed] = covers(missed, estimate.predictor_variances(covariance, few))
        return covered

    def in_original_units(
        self, rows: NewRows, predicted: Vector, smearing: Iterable[Any] | None
    ) -> tuple[Vector, Vector] | None:
        if smearing is None or (scale := response_scale(self.design.formula)) is None:
            return None
        actual = np.asarray(rows.frame.numbers(scale.column), dtype=float)
        given = self.design.weights(rows.frame)
        weights = 1.0 if given is None else given
        own, added = row_smearing(smearing, self.spread, rows.matrix, weights)
        if self.design.formula.random:
            classical = Covariance("classical", self.estimate.df)
            added = added + self.estimate.predictor_variances(classical, rows)
        return actual, scale.mean(predicted, own, added)


def coverage(actual: Vector, lower: Vector, upper: Vector) -> Vector:
    return np.where(np.isnan(lower), np.nan, (lower <= actual) & (actual <= upper))


def refit(
    rows: Rows, fit: Callable[[Rows, Design], tuple[Estimate, Tally]] | None = None
) -> SplitFit:
    """The estimator's or this `fit` to these rows, with everything learned from them alone."""
    design, rows, _ = learn(rows.filled({}))
    estimate, _ = (fit or rows.estimator.fit)(rows, design)
    weight, total = rows.reduce(partial(_response_sums, design, estimate))
    return SplitFit(design, estimate, float(total / weight))


def _response_sums(design: Design, estimate: Estimate, frame: Frame) -> Vector:
    rows, exposure = estimate.rows(design, frame), _exposure(design, estimate, frame)
    if isinstance(exposure, float):
        return response_sums(rows.response, rows.weights)
    weights = exposure if rows.weights is None else exposure * rows.weights
    return response_sums(rows.response / exposure, weights)


def _exposure(design: Design, estimate: Estimate, frame: Frame) -> Vector | float:
    """A mean that ignored the exposure would be too easy to beat."""
    offsets = design.offsets(frame, strict=False) if estimate.link.name == "log" else None
    return 1.0 if offsets is None else np.exp(offsets)


def response_sums(y: Vector, w: Vector | None) -> Vector:
    """The sums of w and of w y."""
    return np.array([len(y), y.sum()] if w is None else [w.sum(), np.dot(w, y)], dtype=float)


@overridable("validate")
def fit_splits(rows: Rows, splits: Splits, design: Design | None = None) -> Iterator[SplitFit]:
    """Each split's fit in turn. `design`, where the caller has it, was learned from all `rows`."""
    return refit_splits(rows, splits, refit)


def refit_splits(rows: Rows, splits: Splits, fit: Callable[[Rows], SplitFit]) -> Iterator[SplitFit]:
    for split in range(len(splits)):
        progress.report(Text("validation.fitting_splits"), split / len(splits))
        try:
            fitted = fit(rows.within(splits.training(split)))
        except BetahatError as error:
            text = Text("validation.in_split", split=split + 1, problem=error.text)
            raise type(error)(text) from None
        yield fitted


def splits_at_once(design: Design) -> int:
    return max(1, _MOST_CELLS // (design.width + 1) ** 2)


def require_room(design: Design, held: int = 1) -> None:
    """Refuse factors so wide that the square matrices of `held` fits would fill the memory."""
    factors = [term for term in design.layout if any(coding.levels for coding in term.codings)]
    count, limit = sum(term.width for term in factors), int(_MOST_LEVELS / held**0.5)
    if count > limit:
        widest = max(factors, key=lambda term: term.width).term.label
        raise DataError(Text("validation.too_wide", count=count, limit=limit, term=widest))


def with_intervals(
    model: Model, splits: Splits, split: int, fitted: SplitFit, interval: str
) -> SplitFit:
    """The same fit, able to give prediction intervals if it has any.

    Robust errors cost a pass, and so do the test of unequal variance and the errors' spread.
    """
    design, estimate, options = fitted.design, fitted.estimate, model.options
    if not estimate.has_prediction_interval:
        return fitted
    rows, kind = model.training_rows, model.covariance.kind
    is_small = model.nobs <= _MOST_ROWS_TESTED_BY_SPLIT
    is_wanted = interval == "prediction"
    may_follow = is_wanted and (is_small or unequal_terms(model))
    if kind != "classical" or may_follow:
        rows = rows.within(splits.training(split)).filled(design.learned.fills)
    covariance = estimate_covariance(rows, design, estimate, kind, options.lags)
    own = _SplitModel(design, estimate, covariance, model.tally, (), None, rows)
    terms = may_follow and unequal_terms(own if is_small else model)
    may_differ = terms or (is_wanted and may_be_survey(model))
    spread = learn_spread(rows, design, estimate, terms or ()) if may_differ else None
    return replace(fitted, covariance=covariance, spread=spread)


class _SplitModel(Model):
    def _confirm(self, count: int, squares: float) -> None:
        """The model of all rows confirms them. A split's sums may have too few digits to."""


def with_smearing(rows: Rows, splits: Splits, fits: Iterable[SplitFit]) -> Iterator[SplitFit]:
    """The same fits, able to predict in the original units if the response is logged or rooted."""
    scale, done, rest = response_scale(rows.recipe.formula), 0, iter(fits)
    if scale is None:
        yield from rest
        return
    for first in rest:
        if not is_pooled(first.design, first.estimate):
            own, done = rows.within(splits.training(done)), done + 1
            yield replace(first, smearing=unequal_smearing(own, first.design, first.estimate))
            continue
        batch = first, *islice(rest, splits_at_once(first.design) - 1)
        sums = rows.reduce(partial(_smear, scale, splits, done, batch))
        done += len(batch)
        for fitted, total in zip(batch, sums, strict=True):
            yield replace(fitted, smearing=scale.pooled(total / fitted.estimate.nobs))


def _smear(
    scale: ResponseScale, splits: Splits, first: int, fits: Sequence[SplitFit], frame: Frame
) -> tuple[Vector, ...]:
    parts, sums, design = splits.known.parts_of(frame), [], None
    for split, fitted in enumerate(fits, first):
        estimate = fitted.estimate
        if fitted.design is not design:
            design, rows = fitted.design, NewRows(fitted.design, frame)
            response = estimate.rows(design, rows.frame).response
        means = estimate.link.mean(estimate.predictor(rows.design, rows.frame, rows.matrix))
        # A row that the fit set aside, such as one alone in its level, has no mean.
        sums.append(scale.smear((response - means)[splits.trains(split, parts) & ~np.isnan(means)]))
    return tuple(sums)
