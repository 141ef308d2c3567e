"""What the distinct cells of a text column show: twins, units, or numbers among the words."""

import numpy as np
import polars as pl

from betahat.data.cells import numerals
from betahat.data.cells.conversion import folded

WITH_UNIT = r"^[+-]?\p{Sc}?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)* ?([^0-9\s.,;|+~<>-][^0-9]{0,7}[23]?)$"
_MOST_NUMBERS_AMONG_WORDS = 7


def twins(counted: pl.DataFrame) -> list[list[str]]:
    """The sets of levels that are equal once `folded`, each with its commonest spelling first."""
    found = counted.with_columns(folded=folded(counted["level"]))
    # Sorted hashes show that a million levels differ five times as fast as comparing them does.
    if np.diff(np.sort(found["folded"].hash().to_numpy())).all():
        return []
    found = found.filter(pl.col("folded").is_duplicated())
    ranked = found.sort("folded", "count", "level", descending=[False, True, False])
    return ranked.group_by("folded", maintain_order=True).agg("level")["level"].to_list()


def with_one_unit(levels: pl.Series) -> pl.Series:
    """The levels that are a number with a unit, if most are and all have the same unit."""
    measured = levels.filter(levels.str.contains(WITH_UNIT)).sort()
    is_usual = 2 * len(measured) > len(levels) and measured.str.extract(WITH_UNIT).n_unique() == 1
    return measured if is_usual else measured.clear()


def are_measurements(levels: pl.Series) -> bool:
    """Many different numbers are no factor, however often a word like `<0.1` stands by them."""
    pattern = f"{numerals.WITH_POINT}|{numerals.WITH_COMMA}"
    numbers = int(numerals.bare(levels).str.contains(pattern).sum())
    return numbers > max(_MOST_NUMBERS_AMONG_WORDS, 2 * (len(levels) - numbers))


def are_codes(levels: pl.Series) -> bool:
    """Whether some differ only as 1.1 and 1.10 do."""
    fractions = levels.filter(levels.str.contains("^[0-9]+[.,][0-9]*[1-9]0*$"))
    return bool(fractions.str.strip_chars_end("0").is_duplicated().any())


def by_value(levels: pl.Series) -> tuple[str, ...]:
    """The levels in the order of their numbers; nothing unless all are numbers."""
    levels = levels.sort()
    values = levels.cast(pl.Float64, strict=False)
    return () if values.has_nulls() else tuple(levels.gather(values.arg_sort()))
