"""The labels that SPSS and Stata give to a column's codes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import polars as pl

from betahat.data.blocks import Kind
from betahat.data.cells.series import spelling

_NO_ANSWER = re.compile(
    r"무응답|응답 ?(?:거[부절]|안|없)|거[부절]|모름|모르겠|해당 ?(?:사항 ?)?없|비해당|결측|미상"
    r"|do(?:n.?t| not) ?know|no (?:answer|response|opinion)|refus|missing|unknown|can.?t (?:say|ch)"
    r"|not (?:applicable|answered|asked|available|stated|sure)|inapplicable|prefer not"
    r"|\b(?:dk|na|n/a|nap|iap)\b",
    re.IGNORECASE,
)
_LIKE_A_CODE = re.compile("-[0-9]+|9*[6-9]|8+|7{2,}")


@dataclass(frozen=True)
class ValueLabels:
    levels: Mapping[Any, str] = field(default_factory=dict)
    """The level of each code that occurs, in order. Empty if some numbers have no label."""
    gaps: Mapping[str, str] = field(default_factory=dict)
    """The codes that lie off the scale and whose label says that there is no answer."""
    doubtful: Mapping[str, str] = field(default_factory=dict)
    """The codes of which only one of the two is true."""
    example: str = ""
    """A code that occurs, with its label."""
    unused_gaps: tuple[str, ...] = ()
    """The codes that would be among `gaps` if they occurred."""

    @property
    def numbered(self) -> dict[str, str]:
        """`levels` by the spelling of their codes, unless the codes are text."""
        return {_code(c): level for c, level in self.levels.items() if not isinstance(c, str)}

    @property
    def labelled(self) -> tuple[tuple[str, float | str], ...]:
        """Each label with its code, as a `Column` keeps them."""
        codes = self.levels or {float(code): label for code, label in self.gaps.items()}
        return tuple((own, c if isinstance(c, str) else float(c)) for c, own in codes.items())

    @classmethod
    def of(cls, cells: pl.Series, labels: Mapping[Any, str]) -> Self:
        codes = cells.drop_nulls().unique().sort()
        if not cells.dtype.is_numeric():
            return cls(_levels(codes.to_list(), labels) if codes.is_in(list(labels)).any() else {})
        # Stata also labels its kinds of missing value, by letter.
        labels = {code: label for code, label in labels.items() if not isinstance(code, str)}
        values, labelled = codes.to_numpy(), np.array(list(labels), float)
        known = values[np.isin(values, labelled)].tolist()
        worded = {code for code, label in labels.items() if _NO_ANSWER.search(label)}
        suspects = worded | {code for code in labels if _LIKE_A_CODE.fullmatch(_code(code))}
        scale = np.setdiff1d(np.append(values, labelled), list(suspects))
        low, high = scale[[0, -1]] if len(scale) else (0, 0)
        # A scale may itself run on through 7, 8 and 9, or down through -1.
        while high + 1 in suspects - worded:
            high += 1
        while low - 1 in suspects - worded:
            low -= 1
        apart = {c for c in suspects if c > high + 1 or c < low - 1 or (c < 0 <= low)}
        return cls(
            _levels(known, labels) if len(known) == len(codes) else {},
            {_code(code): labels[code] for code in known if code in worded & apart},
            {_code(code): labels[code] for code in known if code in worded ^ apart},
            "".join(f"{_code(code)} = {labels[code]}" for code in known[:1]),
            tuple(_code(code) for code in labels if code in worded & apart and code not in known),
        )

    def merge(self, later: Self) -> Self:
        """With those of another file of the same table."""
        new = {c: level for c, level in later.levels.items() if level not in self.levels.values()}
        levels = {**new, **self.levels} if self.levels else {}
        gaps, doubtful = {**later.gaps, **self.gaps}, {**later.doubtful, **self.doubtful}
        return type(self)(levels, gaps, doubtful, self.example or later.example)


def _levels(codes: list[Any], labels: Mapping[Any, str]) -> dict[Any, str]:
    """Two codes with one label are still two categories."""
    levels = {code: normalize("NFC", labels.get(code, "")).strip() or _code(code) for code in codes}
    uses = Counter(levels.values())
    return {
        c: level if uses[level] == 1 else f"{level} ({_code(c)})" for c, level in levels.items()
    }


def _code(code: object) -> str:
    return spelling(code, Kind.NUMBER) if isinstance(code, int | float) else str(code)
