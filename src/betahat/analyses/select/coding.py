"""Which terms wait for which, and columns for each that serve in every model that may hold it."""

from collections import defaultdict
from dataclasses import dataclass, replace

from betahat.design.columns import TermColumns
from betahat.design.design import Design
from betahat.formula import Term
from betahat.lazy import cached_property

Terms = frozenset[int]
"""Places among the formula's terms."""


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
            direct = [other for other in related if self._waits(term, terms[other])]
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
            if any(share.contrast for share in columns.shares):
                terms = tuple(usual[other].term for other in sorted({*self.needs[place], place}))
                recipe = replace(self.recipe, formula=replace(self.formula, terms=terms))
                own = Design(recipe, self.learned).layout[-1]
            laid.append(own if own.start == start else replace(own, start=start))
            start += own.width
        return tuple(laid)

    @cached_property
    def _present(self) -> set[frozenset[str]]:
        return {term.codes for term in self.formula.terms}

    def _waits(self, term: Term, earlier: Term) -> bool:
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
