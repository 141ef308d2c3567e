"""The words in a row's label that suggest a total. They add to the evidence of its figures."""

import re
import unicodedata
from enum import IntEnum
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray


class Wording(IntEnum):
    """What a row's label says."""

    NOTHING = 0
    HINT = 1
    """Such as `Total assets` or `All`, or no label at all."""
    DERIVED = 2
    """Such as `% change`, or any label that heads rows which are indented further."""
    SUMMARY = 3
    """Such as `East Total` or `OECD average`."""
    MAYBE_STATISTIC = 4
    """Such as `Average` or `Max`, which are also common levels."""
    STATISTIC = 5
    TOTAL = 6


WHOLES = ("World", "세계", "전국")
"""The places that hold all others, as files spell them."""
_WORDINGS = {
    Wording.TOTAL: r"(?:grand|overall|sub-?)?totals?(?:result|g[eé]n[eé]ral)?|summe|(?:ins)?gesamt"
    r"(?:summe|ergebnis)?|(?:.*[합총]|소|누|전국|전체)?계(?:total)?|총합|전체"
    f"|전세계|{'|'.join(WHOLES).lower()}|[合總総小][計计]",
    Wording.STATISTIC: r"mean|평균|표준편차|std?\.?dev(?:iation)?|standarddeviation",
    Wording.MAYBE_STATISTIC: "average|avg|median|min(?:imum)?|max(?:imum)?|sd|count|중앙값|분산"
    "|최[대소댓솟]값?",
    Wording.DERIVED: r"(?:.*(?:%|percent(?:age)?)change|change\(?%|yeartodate).*"
    r"|전[년월기].{0,2}대비.*|증감[률율]?|(?:latest|last)(?:\d+|three|six|twelve)months",
    Wording.SUMMARY: "[^_]+(?:totals?|average|평균)",
    Wording.HINT: ".*(?:total|average|mean|평균).*|.*(?:sum|계|요약|전체)|all|overall",
}
_LABEL = "|".join(f"({words})" for words in _WORDINGS.values())
_LABEL = rf"\W*(?:{_LABEL})(?:\(.*\))?\W*"
_STEMS = (
    "tot sum gesamt mean dev av medi min max sd count all world 계 총 전 평 편 값 분 최 약 計 计"
    " change todate months 증감"
)
"""One of these is in every label, and looking for them is quicker than matching."""
_GROUP_OF_COUNTRIES = re.compile(
    r"(?:oecde?|ocde|oed|wld|monde|g-?(?:7|20)|e[ua] ?-?\d\d(?:_\d+)?|euro(?:pean union| area))\b.*"
    r"|.*\b(?:income|who|wb|fao|countries|ida|ibrd|dividend|small states|fragile|world)\b.*"
    r"|(?!united).*\b(?:asia|europe|americas?|oceania|saharan africa)\b.*|africa\b.*|middle east.*"
    r"|아시아|유럽|북아메리카|남아메리카|아프리카|오세아니아"
)
_COUNTRY = re.compile(r"australia|aus|brazil|bra|japan|jpn|germany|deu|france|fra|일본|독일")


def wording_of(labels: list[str]) -> NDArray[np.int8]:
    distinct = list(filterfalse(str.isdigit, set(labels)))
    text = unicodedata.normalize("NFKC", "\0".join(distinct)).lower().replace(" ", "")
    found = {}
    if any(stem in text for stem in _STEMS.split()):
        for label, squeezed in zip(distinct, text.split("\0"), strict=False):
            if len(squeezed) < 60 and (match := re.fullmatch(_LABEL, squeezed)):
                found[label] = list(_WORDINGS)[int(match.lastindex or 0) - 1]
    if not found:
        return np.zeros(len(labels), np.int8)
    return np.array([found.get(label, 0) for label in labels], np.int8)


def groups_of_countries(labels: list[str]) -> NDArray[np.bool_]:
    """The regions and unions in a list of countries, which official downloads mix in."""
    names = {label: label.strip().lower() for label in set(labels)}
    if not any(map(_COUNTRY.fullmatch, names.values())):
        return np.zeros(len(labels), np.bool_)
    groups = {label for label, name in names.items() if _GROUP_OF_COUNTRIES.fullmatch(name)}
    return np.array([label in groups for label in labels])


def heads_indented(labels: list[str]) -> NDArray[np.bool_]:
    """The rows under which two or more are indented, or over which if the first row is indented."""
    found = np.zeros(len(labels), np.bool_)
    if sum(label[:1].isspace() for label in labels[:50]) < max(len(labels[:50]) / 3, 2):
        return found
    depths = np.array([len(label.rstrip()) - len(label.strip()) for label in labels])
    # Spaces may also align labels on the right, be a part of some levels' spelling, or be strays.
    is_even = len(set(np.diff(np.unique(depths)))) == 1
    if is_even and len(set(map(len, labels))) > 1 and len(set(labels)) > 5:
        way = 1 if depths[0] == depths.min() else -1
        depths = depths[::way]
        found[::way][:-2] = depths[:-2] < np.minimum(depths[1:-1], depths[2:])
    return found


def is_total_label(cell: str) -> bool:
    return bool(wording_of([cell])[0] == Wording.TOTAL)
