"""The words in a row's label that suggest a total. They add to the evidence of its figures."""

import re
import unicodedata
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Wording(IntEnum):
    """What a row's label says."""

    NOTHING = 0
    HINT = 1
    """Such as `Total assets` or `All`, or no label at all."""
    SUMMARY = 2
    """Such as `East Total` or `OECD average`."""
    MAYBE_STATISTIC = 3
    """Such as `Average` or `Max`, which are also common levels."""
    STATISTIC = 4
    TOTAL = 5


_WORDINGS = {
    Wording.TOTAL: r"(?:grand|overall|sub-?)?totals?(?:result|g[eé]n[eé]ral)?|summe|(?:ins)?gesamt"
    r"(?:summe|ergebnis)?|(?:.*[합총]|소|누|전국|전체)?계(?:total)?|총합|전체|전국"
    "|전?세계|world|[合總総小][計计]",
    Wording.STATISTIC: r"mean|평균|표준편차|std?\.?dev(?:iation)?|standarddeviation",
    Wording.MAYBE_STATISTIC: "average|avg|median|min(?:imum)?|max(?:imum)?|sd|count|중앙값|분산"
    "|최[대소댓솟]값?",
    Wording.SUMMARY: "[^_]+(?:totals?|average|평균)",
    Wording.HINT: ".*(?:total|average|mean|평균).*|.*(?:sum|계|요약|전체)|all|overall",
}
_LABEL = "|".join(f"({words})" for words in _WORDINGS.values())
_LABEL = rf"\W*(?:{_LABEL})(?:\(.*\))?\W*"
_STEMS = (
    "tot sum gesamt mean dev av medi min max sd count all world 계 총 전 평 편 값 분 최 약 計 计"
)
"""One of these is in every label, and looking for them is quicker than matching."""


def wording_of(labels: list[str]) -> NDArray[np.int8]:
    distinct = list(set(labels))
    text = unicodedata.normalize("NFKC", "\0".join(distinct)).lower().replace(" ", "")
    found = {}
    if any(stem in text for stem in _STEMS.split()):
        for label, squeezed in zip(distinct, text.split("\0"), strict=False):
            if len(squeezed) < 60 and (match := re.fullmatch(_LABEL, squeezed)):
                found[label] = list(_WORDINGS)[int(match.lastindex or 0) - 1]
    if not found:
        return np.zeros(len(labels), np.int8)
    return np.array([found.get(label, 0) for label in labels], np.int8)


def is_total_label(cell: str) -> bool:
    return bool(wording_of([cell])[0] == Wording.TOTAL)
