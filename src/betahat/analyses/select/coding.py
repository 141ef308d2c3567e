"""The candidate terms: which need which, and a coding that serves in every subset of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from betahat.design.columns import TermColumns
from betahat.design.design import Design, Learned
from betahat.formula import Term
from betahat.lazy import cached_property
from betahat.numerics.arrays import Indices

Terms = frozenset[int]
"""Places among the formula's terms."""

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class CandidateDesign(Design):
    """A design in which each term is coded as in the smallest model that may hold it.

    A factor gives up its first level only where the model holds what that level would repeat, and
    a search may drop just that. Coded this way, the columns of any set of terms span its model.
    """

    @cached_property
    def needs(self) -> tuple[Terms, ...]:
        """For each term, all the terms that must be in a model before it."""
        terms = self.formula.terms
        holders: defaultdict[str, list[int]] = defaultdict(list)
        needs: list[Terms] = []
        for place, term in enumerate(terms):
            related = {other for code in term.codes for other in holders[code]}
            direct = [other for other in related if self._needs(term, terms[other])]
            needs.append(frozenset(direct).union(*(needs[other] for other in direct)))
            for code in term.codes:
                holders[code].append(place)
        return tuple(needs)

    @cached_property
    def layout(self) -> tuple[TermColumns, ...]:
        usual = Design(self.recipe, self.learned).layout
        laid, start = [], int(self.formula.intercept)
        for place, columns in enumerate(usual):
            own = columns
            if any(coding.contrast for coding in columns.codings):
                terms = tuple(usual[other].term for other in sorted({*self.needs[place], place}))
                recipe = replace(self.recipe, formula=replace(self.formula, terms=terms))
                own = Design(recipe, self.learned).layout[-1]
            laid.append(own if own.start == start else replace(own, start=start))
            start += own.width
        return tuple(laid)

    @cached_property
    def everything(self) -> Terms:
        return frozenset(range(len(self.formula.terms)))

    def labels(self, terms: Iterable[int]) -> list[str]:
        return [self.formula.terms[term].label for term in sorted(terms)]

    def closure(self, terms: Terms) -> Terms:
        """These terms and those that they need."""
        return terms.union(*(self.needs[term] for term in terms))

    def columns_of(self, terms: Terms) -> Indices:
        """Theirs and the intercept's, in order."""
        chosen = np.arange(self.width) < self.formula.intercept
        for term in terms:
            chosen[self.layout[term].span] = True
        return np.flatnonzero(chosen)

    def keeping(self, terms: Terms) -> Design:
        """The design of some of the terms, which keeps nothing that was learned of the others."""
        recipe = self.recipe.keeping(self.formula.terms[term] for term in terms)
        variables, learned = (recipe.formula.response, *recipe.formula.variables), self.learned
        own = {variable.code for variable in variables}
        within = {part.code for variable in variables for part in variable.expression.walk()}
        return Design(
            recipe,
            Learned(
                among(learned.fills, recipe.predictors),
                among(learned.transforms, within),
                among(learned.levels, own),
                among(learned.scales, own),
            ),
        )

    @cached_property
    def _present(self) -> set[frozenset[str]]:
        return {term.codes for term in self.formula.terms}

    def _needs(self, term: Term, earlier: Term) -> bool:
        if earlier.is_margin_of(term):
            return True
        # By R's rule, x:z costs x:g a level although it cannot stand in for the absent x.
        factors = self.learned.levels.keys()
        margins = (term.codes - {code} for code in term.codes & factors)
        return any(
            margin <= earlier.codes
            and margin not in self._present
            and not earlier.codes - margin <= factors
            for margin in margins
            if margin
        )


def among(values: Mapping[str, Value], keys: Collection[str]) -> dict[str, Value]:
    return {key: value for key, value in values.items() if key in keys}
