"""Searches that add or drop one term at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from betahat import progress
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.analyses.select.plan import Plan
from betahat.messages import Text
from betahat.numerics.arrays import Indices, Vector

Action = Literal["add", "drop"]
# Costs that differ by less than this share are equal but for rounding.
TIE = 1e-11


class Neighbours(NamedTuple):
    """An entry for each model that is one term away. Only the criterion `p` has `p_value`."""

    cost: Vector
    rank: Indices
    p_value: Vector


class Submodel(ABC):
    """The model of some of the candidate terms, as a search judges it."""

    terms: Terms
    rank: int

    @abstractmethod
    def cost(self) -> float:
        """Orders models as the criterion does, least first; infinite for one that has no score."""

    @abstractmethod
    def score(self) -> float:
        """The criterion's value."""

    @abstractmethod
    def closeness(self) -> dict[str, float]:
        """How closely it fits, by the name of that measure."""

    @abstractmethod
    def after(self, action: Action, term: int) -> "Submodel": ...

    @abstractmethod
    def neighbours(self, action: Action, terms: Indices) -> Neighbours: ...


@dataclass(frozen=True)
class Move:
    """`merit` is the cost after the move, or its p-value."""

    action: Action
    term: int
    merit: float


@dataclass(frozen=True, eq=False)
class Stepwise:
    """Among equals, the earliest term enters and the latest leaves, as a fit treats aliases."""

    plan: Plan
    design: CandidateDesign

    def walk(self, model: Submodel, actions: Sequence[Action]) -> Iterator[tuple[Move, Submodel]]:
        """Each move that helps, with where it leads."""
        seen, task = {model.terms}, Text("selection.searching")
        while move := self._helpful(model, actions):
            model = model.after(move.action, move.term)
            # Tests of terms with different degrees of freedom can go round in a circle.
            if model.terms in seen:
                return
            seen.add(model.terms)
            progress.report(task, None)
            yield move, model

    def climb(self, model: Submodel, goal: Terms) -> Iterator[tuple[Move, Submodel]]:
        """The additions that lead to `goal`, the best first, whether they help or not."""
        while len(terms := self._entering(model.terms, goal)):
            move = _least("add", terms, model.neighbours("add", terms).cost)
            model = model.after("add", move.term)
            yield move, model

    def _helpful(self, model: Submodel, actions: Sequence[Action]) -> Move | None:
        inside, moves = model.terms, []
        for action in actions:
            terms = self._entering(inside) if action == "add" else self._leaving(inside)
            if not len(terms):
                continue
            near = model.neighbours(action, terms)
            idle = near.rank == model.rank
            if action == "drop" and idle.any():
                # A term that only repeats others goes first, as in R's `step`.
                return Move("drop", int(terms[idle.argmax()]), np.nan)
            if idle.all():
                continue
            terms, near = terms[~idle], Neighbours(*(v[~idle] for v in near))
            if self.plan.criterion == "p":
                move = self._by_test(action, terms, near, model.rank)
            else:
                move = _by_cost(action, terms, near.cost, model.cost())
            if move:
                moves.append(move)
        if self.plan.criterion == "p":
            return moves[0] if moves else None
        return min(moves, key=lambda move: move.merit, default=None)

    def _by_test(self, action: Action, terms: Indices, near: Neighbours, rank: int) -> Move | None:
        p = near.p_value
        if action == "drop":
            move = _least(action, terms, -p * (near.rank > 0))
            return Move(action, move.term, -move.merit) if -move.merit > self.plan.remove else None
        # Among p-values too small for a float, the likelihood decides.
        order = p if p.min() > 0 else np.where(p > 0, np.inf, near.cost)
        term = _least(action, terms, order).term
        enters = p.min() < self.plan.enter or not rank
        return Move(action, term, float(p.min())) if enters else None

    def _entering(self, inside: Terms, goal: Terms | None = None) -> Indices:
        needs = self.design.needs
        outside = sorted((self.design.everything if goal is None else goal) - inside)
        return np.array([term for term in outside if needs[term] <= inside], dtype=np.intp)

    def _leaving(self, inside: Terms) -> Indices:
        needs = self.design.needs
        free = inside.difference(self.plan.keep, *(needs[term] for term in inside))
        return np.array(sorted(free, reverse=True), dtype=np.intp)


def _by_cost(action: Action, terms: Indices, costs: Vector, now: float) -> Move | None:
    move = _least(action, terms, costs)
    helps = move.merit < now * (1 - TIE * np.sign(now)) if action == "add" else move.merit <= now
    return move if helps else None


def _least(action: Action, terms: Indices, merits: Vector) -> Move:
    least = merits.min()
    first = int((merits <= least + TIE * abs(least)).argmax())
    return Move(action, int(terms[first]), float(merits[first]))
