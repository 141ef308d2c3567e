"""The equations of a mediation, and the paths through them from the cause to the outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from betahat.analyses.moderation.probing import refuse_other_terms
from betahat.design.ties import Ties
from betahat.formula import Formula, Term, Variable


@dataclass(frozen=True)
class PathModel:
    """What affects what. A moderator acts on the paths `a` to the mediators, or `b` from them."""

    cause: Variable
    mediators: tuple[Variable, ...]
    outcome: Variable
    ties: Ties
    is_serial: bool = False
    moderator: Variable | None = None
    moderated: str = "a"

    @property
    def process_model(self) -> int | None:
        """Its number in Hayes's PROCESS."""
        if self.is_serial:
            return None if self.moderator else 6
        return {"a": 7, "b": 14}[self.moderated] if self.moderator else 4

    @property
    def products(self) -> list[Term]:
        moved = [self.cause] if self.moderated == "a" else self.mediators
        return [Term((variable, self.moderator)) for variable in moved] if self.moderator else []

    def is_moderated(self, source: Variable, target: Variable) -> bool:
        if self.moderator is None or (source, target) == (self.cause, self.outcome):
            return False
        return source == self.cause if self.moderated == "a" else target == self.outcome

    def routes(self) -> Iterator[tuple[Variable, ...]]:
        """The mediators along each indirect effect: each alone, and in series each set of them."""
        for size in range(1, len(self.mediators) + 1 if self.is_serial else 2):
            yield from combinations(self.mediators, size)

    def steps(self, route: Sequence[Variable]) -> list[tuple[Variable, Variable]]:
        return list(pairwise([self.cause, *route, self.outcome]))

    def arrows(self) -> dict[tuple[Variable, Variable], str]:
        """Each path with its usual letter."""
        numbers = {m: str(i) * (len(self.mediators) > 1) for i, m in enumerate(self.mediators, 1)}
        found = {(self.cause, m): f"a{number}" for m, number in numbers.items()}
        for first, second in combinations(self.mediators, 2) if self.is_serial else ():
            found[first, second] = f"d{numbers[second]}{numbers[first]}"
        found |= {(m, self.outcome): f"b{number}" for m, number in numbers.items()}
        return found | {(self.cause, self.outcome): "c′"}

    def covariates(self, formula: Formula) -> list[Term]:
        """A moderator in the outcome's formula is one too, unless it acts on the paths b."""
        own = [Term((variable,)) for variable in (self.cause, *self.mediators)]
        own += self.products if self.moderated == "b" else []
        terms = [*formula.terms, *([Term((self.moderator,))] if self.moderator else [])]
        for variable in (self.cause, *self.mediators):
            refuse_other_terms(terms, variable, own, self.ties)
        own += self._outcome_only(formula)
        return [term for term in formula.terms if term not in own]

    def _outcome_only(self, formula: Formula) -> list[Term]:
        """Every term of a moderator of the paths b.

        In a mediator's equation, `age:w` without `w` would make the paths depend on w's origin.
        """
        if not (self.moderator and self.moderated == "b"):
            return []
        own = {*self.ties.behind(self.moderator)}
        return [term for term in formula.terms if own & {*self.ties.behind(*term.variables)}]

    def equations(self, formula: Formula) -> list[Formula]:
        """Of each mediator, and then of the outcome."""
        covariates, found = self.covariates(formula), []
        for place, target in enumerate([*self.mediators, self.outcome]):
            is_outcome = target == self.outcome
            sources = [self.cause, *self.mediators[: place * (self.is_serial or is_outcome)]]
            terms = [Term((source,)) for source in sources]
            if self.moderator and is_outcome == (self.moderated == "b"):
                terms += [Term((self.moderator,)), *self.products]
            terms += covariates + self._outcome_only(formula) * is_outcome
            found.append(equation(formula, target, terms))
        return found


def equation(formula: Formula, response: Variable, terms: Sequence[Term]) -> Formula:
    ordered = tuple(dict.fromkeys(terms))
    return replace(formula, response=response, terms=ordered).keeping(ordered)
