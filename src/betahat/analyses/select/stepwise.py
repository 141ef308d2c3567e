"""Searches that add or drop one term at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import fdtrc

from betahat import progress
from betahat.analyses.select.candidates import Candidates
from betahat.analyses.select.coding import Terms
from betahat.analyses.select.criteria import TIE, Criterion
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.position import Fits, Position
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Vector

Action = Literal["add", "drop"]


@dataclass(frozen=True, eq=False)
class Standing:
    """A model on all rows and, for a cross-validated criterion, in each fold."""

    whole: Position
    folds: Sequence[Position]

    @classmethod
    def of(cls, candidates: Candidates, folds: Sequence[Candidates], terms: Terms) -> Self:
        return cls(Position.of(candidates, terms), [Position.of(fold, terms) for fold in folds])

    @property
    def error(self) -> float:
        return sum(position.error for position in self.folds or [self.whole])

    def after(self, action: Action, term: int) -> Self:
        whole, *folds = (
            position.adding(frozenset({term})) if action == "add" else position.dropping(term)
            for position in (self.whole, *self.folds)
        )
        return type(self)(whole, folds)

    def neighbours(self, action: Action, terms: Indices) -> Fits:
        tried = Position.additions if action == "add" else Position.removals
        fits = tried(self.whole, terms)
        if not self.folds:
            return fits
        return Fits(np.sum([tried(fold, terms).error for fold in self.folds], axis=0), fits.rank)


@dataclass(frozen=True)
class Move:
    """`merit` is the cost after the move, or its p-value."""

    action: Action
    term: int
    merit: float


@dataclass(frozen=True, eq=False)
class Stepper:
    """Among equals, the earliest term enters and the latest leaves, as a fit treats aliases."""

    plan: Plan
    criterion: Criterion

    def walk(
        self, standing: Standing, actions: Sequence[Action]
    ) -> Iterator[tuple[Move, Standing]]:
        """Each move that helps, with where it leads."""
        seen, task = {standing.whole.terms}, Text("selection.searching")
        while move := self._helpful(standing, actions):
            standing = standing.after(move.action, move.term)
            # Tests of terms with different degrees of freedom can go round in a circle.
            if standing.whole.terms in seen:
                return
            seen.add(standing.whole.terms)
            progress.report(task, None)
            yield move, standing

    def climb(self, standing: Standing, goal: Terms) -> Iterator[tuple[Move, Standing]]:
        """The additions that lead to `goal`, the best first, whether they help or not."""
        while len(terms := self._entering(standing.whole.terms, goal)):
            move = _least("add", terms, self.criterion.cost(*standing.neighbours("add", terms)))
            standing = standing.after("add", move.term)
            yield move, standing

    def _helpful(self, standing: Standing, actions: Sequence[Action]) -> Move | None:
        inside, moves = standing.whole.terms, []
        for action in actions:
            terms = self._entering(inside) if action == "add" else self._leaving(inside)
            if not len(terms):
                continue
            fits = standing.neighbours(action, terms)
            idle = fits.rank == standing.whole.rank
            if action == "drop" and idle.any():
                # A term that only repeats others goes first, as in R's `step`.
                return Move("drop", int(terms[idle.argmax()]), np.nan)
            judge = self._by_test if self.plan.criterion == "p" else self._by_cost
            if move := judge(standing, action, terms[~idle], Fits(*(v[~idle] for v in fits))):
                moves.append(move)
        if self.plan.criterion == "p":
            return moves[0] if moves else None
        return min(moves, key=lambda move: move.merit, default=None)

    def _by_cost(
        self, standing: Standing, action: Action, terms: Indices, fits: Fits
    ) -> Move | None:
        if not len(terms):
            return None
        move = _least(action, terms, self.criterion.cost(*fits))
        now = self.criterion.cost(standing.error, standing.whole.rank)
        helps = move.merit < now * (1 - TIE) if action == "add" else move.merit <= now
        return move if helps else None

    def _by_test(
        self, standing: Standing, action: Action, terms: Indices, fits: Fits
    ) -> Move | None:
        if not len(terms):
            return None
        whole = standing.whole
        here, there = (np.maximum(rss, whole.candidates.floor) for rss in (whole.rss, fits.error))
        df = np.abs(fits.rank - whole.rank)
        df_resid = whole.candidates.nobs - np.maximum(fits.rank, whole.rank)
        with np.errstate(all="ignore"):
            f = np.abs(here - there) / df / (np.minimum(here, there) / df_resid)
            p = np.nan_to_num(fdtrc(df, df_resid, f), nan=1.0)
        if action == "drop":
            move = _least(action, terms, -p * (fits.rank > 0))
            return Move(action, move.term, -move.merit) if -move.merit > self.plan.remove else None
        # Among p-values too small for a float, the likelihood decides.
        order = p if p.min() > 0 else np.where(p > 0, np.inf, self.criterion.cost(*fits))
        term = _least(action, terms, order).term
        enters = p.min() < self.plan.enter or not whole.rank
        return Move(action, term, float(p.min())) if enters else None

    def _entering(self, inside: Terms, goal: Terms | None = None) -> Indices:
        candidates = self.criterion.candidates
        needs = candidates.design.needs
        outside = sorted((candidates.everything if goal is None else goal) - inside)
        return np.array([term for term in outside if needs[term] <= inside], dtype=np.intp)

    def _leaving(self, inside: Terms) -> Indices:
        needs = self.criterion.candidates.design.needs
        free = inside.difference(self.plan.keep, *(needs[term] for term in inside))
        return np.array(sorted(free, reverse=True), dtype=np.intp)


def _least(action: Action, terms: Indices, merits: Vector) -> Move:
    least = merits.min()
    first = int((merits <= least + TIE * abs(least)).argmax())
    return Move(action, int(terms[first]), float(merits[first]))
