"""Labels that are plain words, as most are. They need no examination and no conversion."""

import re

import polars as pl

from betahat.data.cells.marks import TRUTH, CellOptions
from betahat.data.cells.periods import MONTH

_MOST_WORDS = 4096
# Words with at most one number after them, which no rule reads as a number or a date.
_WORDS = re.compile(
    rf"(?!원|(?i:{MONTH})[ -]?[0-9]|오[전후])"
    "[A-Za-z가-힣]+(?:[ _-][A-Za-z가-힣]+)*(?:[ _-]?[0-9]+)?"
)


def plain_words(labels: pl.Series, options: CellOptions) -> list[str]:
    """The labels, if they leave nothing to decide."""
    if len(labels) > _MOST_WORDS or options.case == "merge" or options.kind or options.strip:
        return []
    words: list[str] = labels.to_list()
    lowered = {word.lower() for word in words}
    special = (*options.gaps(text=False), *TRUTH, "inf", "infinity")
    distinct = len(lowered) == len(words) and lowered.isdisjoint(map(str.lower, special))
    return words if distinct and all(map(_WORDS.fullmatch, words)) else []
