"""Rows that sum up a table instead of belonging to it, known by their label or their figures."""

import re
import unicodedata
from collections.abc import Collection, Sequence

Cells = Sequence[str]

TOTAL = re.compile(
    r"\W*(?:(?:grand|overall|sub-?)?(?:totals?|sum)(?:result|g[eé]n[eé]ral)?|summe"
    r"|gesamt(?:summe|ergebnis)?|(?:.*[합총]|소|누|전국|전체)?계(?:total)?|총합|전체|전국"
    r"|合計|合计|總計)(?:\(.*\))?\W*"
)
STATISTIC = re.compile(r"(?:mean|평균|표준편차|std?\.?dev(?:iation)?|standarddeviation):?")
# These are common levels too, so they mark a summary only beside another.
LIKE_A_STATISTIC = re.compile(
    r"(?:average|median|min(?:imum)?|max(?:imum)?|sd|count|중앙값|분산|최[대소댓솟]값?):?"
)
_LIKE_A_TOTAL = re.compile(r".*total.*|all|overall|.*(?:계|요약|전체)")
_AMOUNT = re.compile(r"[^\w\s.,(−-]? ?([0-9][0-9.,]*) ?[^\w\s]?원?")
_DIGIT = re.compile("[0-9]")
_DECIMAL_COMMA = re.compile(r",(?:[0-9]{1,2}|[0-9]{4,})$|\..*,")
_COLUMNS_ADDED = 50
_FEWEST_ADDENDS = 5
"""With fewer, a row of small whole numbers may be the sum of the others by chance."""
_LARGEST_PART = 0.45
"""In a series that doubles, such as one of dilutions, each row is nearly the sum of the earlier."""


def squeezed(cell: str) -> str:
    return "".join(unicodedata.normalize("NFC", cell).lower().split())


def label(
    words: re.Pattern[str],
    row: Cells,
    others: Sequence[Cells],
    levels: Collection[tuple[int, str]] = (),
) -> str | None:
    """The cell that labels the row with one of these words, unless it is a level of its column."""
    for position, cell in enumerate(row):
        is_word = words.fullmatch(squeezed(cell)) and (position, cell) not in levels
        if is_word and cell not in _column(others, position):
            return cell
    return None


def adds_up(row: Cells, others: Sequence[Cells]) -> bool:
    """Whether the row's figures are the sums of the others', whatever it is called.

    The others may be only the nearest rows of a long table. Then a row that outweighs them all
    could be an outlier, so it must also be labelled somewhat like a total, or lack its label.
    """
    columns = [_amounts(cell, _column(others, p)) for p, cell in enumerate(row[:_COLUMNS_ADDED])]
    comma = any(_DECIMAL_COMMA.search(figure) for figures in columns for figure in figures)
    shares = [_share(figures, comma) for figures in columns if figures]
    outweighed = sum(0 < share < 1.001 for share in shares)
    if not outweighed:
        return False
    unlabelled = not row[0] and all(_column(others, 0))
    return (
        sum(abs(share - 1) < 0.001 for share in shares) > 1
        or (unlabelled and outweighed > 1)
        or label(_LIKE_A_TOTAL, row, others) is not None
    )


def _column(rows: Sequence[Cells], position: int) -> list[str]:
    return [row[position] if position < len(row) else "" for row in rows]


def _amounts(cell: str, column: Cells) -> list[str]:
    """The figures of this cell and of its column, unless one is negative or no plain number."""
    if not _AMOUNT.fullmatch(cell):
        return []
    found = [_AMOUNT.fullmatch(each) for each in (cell, *column) if _DIGIT.search(each)]
    return [amount[1] for amount in found if amount] if all(found) else []


def _share(figures: Sequence[str], comma: bool) -> float:
    """The sum of the later figures as a share of the first, or 0 where that tells nothing."""
    marks = str.maketrans({",": ".", ".": ""} if comma else {",": ""})
    try:
        total, *addends = (float(figure.translate(marks)) for figure in figures)
    except ValueError:
        return 0
    telling = sum(map(bool, addends)) >= _FEWEST_ADDENDS and max(addends) < _LARGEST_PART * total
    return sum(addends) / total if telling else 0
