"""A search from its start to the terms that it chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.analyses.select.candidates import Candidates
from betahat.analyses.select.coding import Terms
from betahat.analyses.select.criteria import TIE, Criterion
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.stepwise import Action, Standing, Stepper
from betahat.analyses.select.subsets import Leaders, explore, require_few
from betahat.errors import DataError
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Vector
from betahat.passes.threads import blas

_ACTIONS: dict[str, tuple[Action, ...]] = {
    "forward": ("add",),
    "backward": ("drop",),
    "both": ("drop", "add"),
}


@dataclass(frozen=True)
class Step:
    """`score` is the criterion after the step; for the criterion `p`, the step's p-value."""

    action: Action
    term: str
    score: float
    coefficients: int


@dataclass(frozen=True)
class Path:
    start_score: float
    start_coefficients: int
    steps: Sequence[Step]
    terms: Terms
    """Those of the model at its end."""

    @property
    def score(self) -> float:
        return self.steps[-1].score if self.steps else self.start_score


@dataclass(frozen=True, eq=False)
class Search:
    """`folds` are those of the criterion `cv`.

    It makes many small calls of BLAS, in which more threads would only wait for one another.
    """

    plan: Plan
    candidates: Candidates
    folds: Sequence[Candidates] = ()

    @cached_property
    def criterion(self) -> Criterion:
        return Criterion(self.plan.criterion, self.candidates)

    @cached_property
    def kept(self) -> Terms:
        return self.candidates.closure(self.plan.keep)

    @blas.single_threaded()
    def path(self) -> Path:
        """The path to the best subset is its terms, in the order of their use."""
        method, stepper = self.plan.method, Stepper(self.plan, self.criterion)
        start = self._standing(self.candidates.everything if method == "backward" else self.kept)
        if method == "best":
            moves = stepper.climb(start, self._best())
        else:
            moves = stepper.walk(start, _ACTIONS[method])
        steps, end = [], start
        for move, end in moves:
            label = self.candidates.design.formula.terms[move.term].label
            score = move.merit if self.plan.criterion == "p" else self.score(end)
            steps.append(Step(move.action, label, score, end.whole.rank))
        return Path(self.score(start), start.whole.rank, steps, end.whole.terms)

    def score(self, standing: Standing) -> float:
        return self.criterion.score(standing.error, standing.whole.rank)

    @blas.single_threaded()
    def best_of_each_size(self) -> list[Standing]:
        """For each number of coefficients, the subset of least RSS, if it beats smaller ones."""
        leaders = Leaders(self.candidates, np.minimum.accumulate)
        self._explore(leaders, "mse")
        smaller = np.append(np.inf, np.minimum.accumulate(leaders.rss)[:-1])
        ranks = np.flatnonzero(leaders.rss < smaller * (1 - TIE)).tolist()
        return [self._standing(leaders.terms[rank]) for rank in ranks]

    def _best(self) -> Terms:
        if self.folds:
            # Cross-validated errors have no useful bound, so they choose among the sizes.
            return min(self.best_of_each_size(), key=lambda standing: standing.error).whole.terms

        def costs(rss: Vector) -> Vector:
            return self.criterion.cost(rss, np.arange(len(rss)))

        leaders = Leaders(
            self.candidates, lambda rss: self.criterion.allowed_errors(min(costs(rss)))
        )
        self._explore(leaders, self.plan.criterion)
        return leaders.terms[int(costs(leaders.rss).argmin())]

    def _explore(self, leaders: Leaders, criterion: str) -> None:
        everything = self.candidates.everything
        require_few(len(everything - self.kept))
        stepper = Stepper(self.plan, Criterion(criterion, self.candidates))
        # Stepwise models are nearly the best, so most branches are cut from the start.
        smallest, largest = (
            replace(self, folds=())._standing(terms) for terms in (self.kept, everything)
        )
        for start in (smallest, largest):
            moves = stepper.walk(start, _ACTIONS["both"])
            for position in (start.whole, *(standing.whole for _, standing in moves)):
                leaders.offer(position.terms, position.rss, position.rank)
        explore(leaders, smallest.whole)

    def _standing(self, terms: Terms) -> Standing:
        standing = Standing.of(self.candidates, self.folds, terms)
        rows, rank = self.candidates.nobs, standing.whole.rank
        if rank >= rows and terms == self.kept:
            raise DataError(Text("selection.too_many_kept", rows=rows, count=max(rank, 1)))
        if rank >= rows:
            count = self.candidates.design.width
            raise DataError(Text("selection.needs_full_model", rows=rows, count=count))
        return standing
