"""The search on the triangle of all candidates, which one pass over the rows gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import (
    ACTIONS,
    Search,
    drawn,
    learn_candidates,
    require_few,
    start_search,
)
from betahat.analyses.select.stepwise import TIE, Stepwise
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.folds import SplitFit, require_room, splits_at_once
from betahat.analyses.validate.scheme import Scheme
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.estimators.ols.select.criteria import Criterion
from betahat.estimators.ols.select.submodel import TriangleSubmodel
from betahat.estimators.ols.select.subsets import MAX_TERMS, BestSubsets, explore
from betahat.estimators.ols.select.triangle import CandidateTriangle
from betahat.estimators.ols.select.updates import SubsetQR
from betahat.estimators.ols.validate.folds import held_out_moments, solve_rows, solve_splits
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.new_rows import NewRows
from betahat.model.notes import require_rows
from betahat.model.solving import gather, require_squares_in_range
from betahat.numerics.arrays import Mask, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, decompose, triangulate
from betahat.passes.rows import Rows
from betahat.passes.threads import blas, steady_blas


@start_search.override(LeastSquares)
def _on_triangle(rows: Rows, plan: Plan, folding: Scheme) -> Search:
    if plan.method == "best":
        require_few(len(rows.recipe.formula.terms) - len(plan.keep), MAX_TERMS)
    design, rows, notes = learn_candidates(rows)
    moments, tally = gather(rows, design)
    require_rows(tally, design.recipe, 1)
    require_squares_in_range(moments, design)
    rows = rows.knowing(tally)
    with steady_blas(design.width):
        triangle = decompose(moments, rows.visit(design))
    candidates = CandidateTriangle(design, triangle, tally.weight, tally.log_weight)
    return TriangleSearch(plan, folding, rows, design, tally, notes, candidates, moments)


@dataclass(frozen=True, eq=False)
class TriangleSearch(Search):
    """When it is repeated on some of the rows, it keeps the `tally` and `moments` of all."""

    candidates: CandidateTriangle
    moments: Moments
    full: SplitFit | None = None
    """The fit of all candidates, where a split has given it."""

    def submodel(self, terms: Terms) -> TriangleSubmodel:
        whole, folds = self._supported(terms), [SubsetQR.of(fold, terms) for fold in self._folds]
        return TriangleSubmodel(self._criterion, whole, folds)

    def best(self) -> Terms:
        if self.plan.criterion == "cv":
            return super().best()

        def costs(rss: Vector) -> Vector:
            return self._criterion.cost(rss, np.arange(len(rss)))

        found = self._explore(
            self._criterion, lambda rss: self._criterion.allowed_errors(min(costs(rss)))
        )
        return found.terms[int(costs(found.rss).argmin())]

    @blas.single_threaded()
    def best_of_each_size(self) -> list[TriangleSubmodel]:
        found = self._explore(Criterion("mse", self.candidates), np.minimum.accumulate)
        smaller = np.append(np.inf, np.minimum.accumulate(found.rss)[:-1])
        ranks = np.flatnonzero(found.rss < smaller * (1 - TIE)).tolist()
        return [self.submodel(found.terms[rank]) for rank in ranks]

    def estimate(
        self, rows: Rows, design: Design, tally: Tally
    ) -> tuple[LeastSquaresEstimate, Tally]:
        """It costs no pass unless the terms are coded anew or the coefficients need refining."""
        if (at := _columns_in(self.design, design)) is None:
            moments = gather(rows, design)[0]
        else:
            part = Moments(self.moments.gram[np.ix_(at, at)], self.moments.shift[at], tally.used)
            shift = _allowed_shift(design, part.shift)
            moments = Moments(part.gram_about(shift), shift, tally.used)
        return LeastSquaresEstimate.of(rows, design, moments, tally), tally

    def split_fit(self, terms: Terms) -> SplitFit:
        full, triangle = self._full_fit, self.candidates.triangle
        if terms == self.design.everything:
            return full
        design = self.design.keeping(terms)
        if (at := _columns_in(self.design, design)) is None:
            return solve_rows(self.rows, design)
        shift = _allowed_shift(design, triangle.shift[at])
        r = Triangle(triangulate(triangle.r[:, at]), triangle.shift[at] - shift, 0).unshifted()
        own = Triangle(r, shift, triangle.nobs)
        estimate = LeastSquaresEstimate(Solution.of(own, design.alias_tolerance))
        return replace(full, design=design, estimate=estimate)

    def full_rank(self) -> int:
        return self.candidates.full.rank

    def in_splits(self, splits: splitting.Splits) -> Iterator[Search]:
        for split, full in enumerate(solve_splits(self.rows, splits, self.design)):
            yield self._within(splits.training(split), _candidates(full), full)

    def in_resamples(self, seed: int, count: int) -> Iterator[Callable[[], Search]]:
        # Every block in flight holds the moments of a whole batch of resamples.
        step = 1 + splits_at_once(self.design) // 8
        for first in range(0, count, step):
            batch = range(first, min(first + step, count))
            sums = self.rows.reduce(partial(_resampled_moments, self.design, seed, batch))
            for resample, moments in zip(batch, sums, strict=True):
                yield partial(self._resampled, drawn(seed, resample, 0, self.tally.read), moments)

    def _resampled(self, subset: Mask, moments: Moments) -> Search:
        triangle = decompose(moments, self.rows.within(subset).visit(self.design))
        return self._within(subset, CandidateTriangle(self.design, triangle))

    def _within(self, subset: Mask, own: CandidateTriangle, full: SplitFit | None = None) -> Search:
        rows = self.rows.within(subset).filled(own.design.learned.fills)
        return replace(self, rows=rows, design=own.design, candidates=own, full=full)

    @cached_property
    def _full_fit(self) -> SplitFit:
        return self.full or solve_rows(self.rows, self.design)

    @cached_property
    def _criterion(self) -> Criterion:
        candidates = self.candidates
        if self.plan.criterion == "cv" and self._splits.is_forward:
            # The earliest rows are never held out, so they have no errors to average.
            tested = self.rows.within(self._splits.parts > 0).tally()
            candidates = replace(candidates, weight=tested.weight)
        return Criterion(self.plan.criterion, candidates)

    @cached_property
    def _splits(self) -> splitting.Splits:
        return splitting.plan(self.rows, self.folding)

    @cached_property
    def _folds(self) -> list[CandidateTriangle]:
        """For `cv`, each fold's training triangle with its held rows' in the same design."""
        if self.plan.criterion != "cv":
            return []
        rows, splits, folds = self.rows, self._splits, []
        require_room(self.design, len(splits))
        shared: list[Moments] = []
        for split, full in enumerate(solve_splits(rows, splits, self.design)):
            visit = partial(_visit_held, rows.within(splits.testing(split)), full.design)
            if full.design is self.design:
                shared = shared or held_out_moments(rows, splits, self.design)
            moments = shared[split] if shared else visit(Moments.of)
            folds.append(replace(_candidates(full), held=decompose(moments, visit)))
        return folds

    def _explore(self, criterion: Criterion, allowed: Callable[[Vector], Vector]) -> BestSubsets:
        everything, best = self.design.everything, BestSubsets(self.candidates, allowed)
        require_few(len(everything - self.kept), MAX_TERMS)
        stepwise = Stepwise(self.plan, self.design)
        # Stepwise models are nearly the best, so most branches are cut from the start.
        smallest, largest = map(self._supported, (self.kept, everything))
        for whole in (smallest, largest):
            start = TriangleSubmodel(criterion, whole, ())
            for model in (start, *(model for _, model in stepwise.walk(start, ACTIONS["both"]))):
                best.offer(model.terms, model.closeness()["rss"], model.rank)
        explore(best, smallest)
        return best

    def _supported(self, terms: Terms) -> SubsetQR:
        whole, rows = SubsetQR.of(self.candidates, terms), self.candidates.nobs
        if whole.rank >= rows and terms == self.kept:
            raise DataError(Text("selection.too_many_kept", rows=rows, count=max(whole.rank, 1)))
        if whole.rank >= rows:
            raise DataError(Text("selection.needs_full_model", rows=rows, count=self.design.width))
        return whole


def _candidates(full: SplitFit) -> CandidateTriangle:
    solution = cast(Solution, full.estimate.linear)
    return CandidateTriangle(cast(CandidateDesign, full.design), solution.triangle)


def _columns_in(whole: Design, part: Design) -> list[int] | None:
    """Where the columns of `part`, and y, stand in `whole`; `None` if it codes them otherwise."""
    laid = {columns.term: columns for columns in whole.layout}
    places = [0] if part.formula.intercept else []
    for columns in part.layout:
        same = laid[columns.term]
        if same.codings != columns.codings:
            return None
        places += range(same.start, same.start + same.width)
    return [*places, whole.width]


def _allowed_shift(design: Design, shift: Vector) -> Vector:
    """A factor that is dense among all candidates may be sparse among few, and so unshifted."""
    shift = shift.copy()
    for columns in filter(design.is_sparse, design.layout):
        shift[columns.span] = 0.0
    return shift


def _resampled_moments(
    design: Design, seed: int, batch: range, frame: Frame
) -> tuple[Moments, ...]:
    found = []
    for resample in batch:
        subset = drawn(seed, resample, frame.offset, frame.block.size)
        own = frame.keeping(subset if frame.rows is None else subset[frame.rows])
        found.append(Moments.of(design.augmented(own)))
    return tuple(found)


def _visit_held(rows: Rows, design: Design, work: Callable[[BlockMatrix], Any]) -> Any:
    return rows.reduce(partial(_on_held, design, work))


def _on_held(design: Design, work: Callable[[BlockMatrix], Any], frame: Frame) -> Any:
    held = NewRows(design, frame)
    matrix = replace(held.matrix, weights=design.weights(frame))
    return work(matrix.beside(design.response(held.frame)))
