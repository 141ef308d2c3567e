"""Which columns each term has: R's rules for coding factors, and the coefficients' names."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from betahat.errors import DataError
from betahat.formula import Call, Formula, Term, Variable
from betahat.formula.functions import BASES, is_indicator
from betahat.lazy import cached_property
from betahat.messages import Text

MAX_COLUMNS = 10_000
# Measured at the peak of a fit with robust errors; a classical fit holds six.
_MATRICES_HELD = 12
INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Coding:
    """How a variable is coded in one term. With `contrast`, the first level has no column."""

    variable: Variable
    levels: tuple[str, ...] | None
    contrast: bool
    width: int

    def name(self, index: int) -> str:
        label, expression = self.variable.label, self.variable.expression
        if self.levels is not None:
            return f"{label}[{'T.' * self.contrast}{self.level(index)}]"
        is_basis = isinstance(expression, Call) and expression.function in BASES
        return f"{label}[{index + 1}]" if is_basis else label

    def level(self, index: int) -> str | None:
        return None if self.levels is None else self.levels[index + self.contrast]


@dataclass(frozen=True)
class Coefficient:
    """`parts` has each variable's coding, and which of its columns enters this product."""

    name: str
    term: Term | None
    parts: tuple[tuple[Coding, int], ...] = ()


@dataclass(frozen=True)
class TermColumns:
    """A term's columns in the design. The first variable varies fastest, as in R."""

    term: Term
    codings: tuple[Coding, ...]
    start: int
    width: int

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.width)

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        found = []
        for indices in product(*(range(coding.width) for coding in reversed(self.codings))):
            parts = tuple(zip(self.codings, reversed(indices), strict=True))
            found.append(Coefficient(":".join(s.name(i) for s, i in parts), self.term, parts))
        return found


def lay_out(
    formula: Formula, levels: Mapping[str, Sequence[str]], widths: Mapping[str, int]
) -> tuple[TermColumns, ...]:
    """`levels` holds each factor's levels and `widths` each basis's width, by variable code."""
    laid: list[TermColumns] = []
    start, has_constant = int(formula.intercept), formula.has_constant
    for place, term in enumerate(formula.terms):
        codings, has_reference = [], any(is_indicator(v.expression) for v in term.variables)
        for variable in term.variables:
            if variable.code not in levels:
                codings.append(Coding(variable, None, False, widths.get(variable.code, 1)))
                continue
            # The first level is left out only if the model has this term without the factor.
            margin = term.codes - {variable.code}
            contrast = not margin or any(margin <= t.codes for t in formula.terms[:place])
            if has_reference:
                contrast = True
            elif contrast and not has_constant:
                contrast, has_constant = False, True
            found = tuple(levels[variable.code])
            codings.append(Coding(variable, found, contrast, len(found) - contrast))
        laid.append(TermColumns(term, tuple(codings), start, math.prod(s.width for s in codings)))
        start += laid[-1].width
    _require_room(start, laid)
    return tuple(laid)


@lru_cache(maxsize=8)
def plain_layout(formula: Formula) -> tuple[TermColumns, ...]:
    """Without factors or bases the layout is the same for all data, so small fits share it."""
    return lay_out(formula, {}, {})


def _require_room(count: int, laid: Sequence[TermColumns]) -> None:
    """Refuse a design whose square matrices are past the limit, or past this machine's memory."""
    needed = _MATRICES_HELD * 8 * count**2
    if count > MAX_COLUMNS or (count > 1000 and not _can_allocate(needed)):
        widest = max(laid, key=lambda columns: columns.width)
        values = {"count": count, "term": widest.term.label, "width": widest.width}
        if count > MAX_COLUMNS:
            raise DataError(Text("fitting.too_many_columns", limit=MAX_COLUMNS, **values))
        raise DataError(Text("formula.too_wide_for_memory", gigabytes=needed / 1e9, **values))


def _can_allocate(size: int) -> bool:
    """Ask the system, which knows its limits. Memory that is never written to costs nothing."""
    try:
        np.empty(size, dtype=np.uint8)
    except MemoryError:
        return False
    return True
