"""Factors whose levels lie within those of others, as classes lie within schools.

Such factors have no crossing to average over. A school's mean is that of its own classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.cell_table import CellTable, cells_in
from betahat.formula import Name, Variable
from betahat.formula.functions import unwrapped
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.numerics.arrays import Indices, Mask, Vector


@dataclass(frozen=True, eq=False)
class Nest:
    """`factors` run from the outermost inwards, and `levels` has the combinations that occur."""

    factors: tuple[Variable, ...]
    levels: Indices

    def shares(self, matching: Mask) -> Vector:
        """Weights for the `matching` combinations: each level shares its own out equally."""
        levels, weights = self.levels[matching], np.ones(np.count_nonzero(matching))
        outer = np.zeros(len(levels), dtype=np.intp)
        for depth in range(1, len(self.factors) + 1):
            _, first, inner = np.unique(
                levels[:, :depth], axis=0, return_index=True, return_inverse=True
            )
            weights /= np.bincount(outer[first])[outer]
            outer = inner.ravel()
        return weights


@once
def nests(model: Model) -> list[Nest]:
    """Only a model with aliased columns has any."""
    design = model.design
    factors = [v for v in design.recipe.factors if len(design.levels(v) or ()) > 1]
    if model.linear.kept.all() or len(factors) < 2:
        return []
    occurring, _ = model.reduce(partial(_combinations, factors)).pooled()
    levels = np.column_stack([numbering.keys[own] for numbering, own in occurring])
    pairs = list(_inner_and_outer(model, factors, levels))
    families: list[set[int]] = []
    for pair in pairs:
        joined = set(pair).union(*(family for family in families if family & set(pair)))
        families = [family for family in families if not family & joined] + [joined]
    found = []
    for family in families:
        order = sorted(
            family, key=lambda i: (sum(i == inner for inner, _ in pairs), factors[i].code)
        )
        found.append(Nest(tuple(factors[i] for i in order), np.unique(levels[:, order], axis=0)))
    return found


def _combinations(factors: Sequence[Variable], rows: FittedRows) -> CellTable:
    cells, _, count = cells_in([rows.values[factor.code] for factor in factors])
    return CellTable([(cells, np.zeros((1, count)))])


def _inner_and_outer(
    model: Model, factors: Sequence[Variable], levels: Indices
) -> Iterator[tuple[int, int]]:
    """The data show it where an inner level has one outer level; the formula, as in `a + a:b`."""
    for inner, outer in permutations(range(len(factors)), 2):
        own, other = unwrapped(factors[inner].expression), factors[outer].expression
        is_set_along = isinstance(own, Name) and other.columns == own.columns
        if is_set_along and model.design.recipe.columns[own.columns[0]].kind is not Kind.DATE:
            # Setting the column sets both, as in `I(k > 1) + C(k)`. A date's parts are set apart.
            continue
        terms = [term.codes for term in model.formula.terms if factors[inner].code in term.codes]
        has_own_term = any(term.codes == {factors[outer].code} for term in model.formula.terms)
        is_written = has_own_term and all(factors[outer].code in codes for codes in terms)
        occurring = np.unique(levels[:, inner] * (levels[:, outer].max() + 1) + levels[:, outer])
        if is_written or len(occurring) == len(np.unique(levels[:, inner])):
            yield inner, outer
