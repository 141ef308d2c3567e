"""What stands for a gap in a column, and the other options that apply to its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import polars as pl

from betahat.data.blocks import Column, GapMarks, Kind
from betahat.data.options import Reading, for_column, is_named
from betahat.errors import Note
from betahat.messages import Mention, Text, some

DASHES = ("-", "‐", "–", "—", "―", "−", "－")
TRUTH = {"true": 1.0, "false": 0.0}
_TEXT_GAPS = ("NA", "N/A", "NaN", "null", "n/a", "nan", "NULL", "#N/A", "#NULL!")
_NUMERIC_GAPS = (
    *("na", "Na", "N/a", "n.a.", "NAN", "Nan", "-nan", "Null", "<NA>"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"),
    *(".", "..", "...", "…", ":", "--", "---"),
)
_PADDING = " \0\t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff"


@dataclass(frozen=True)
class CellOptions:
    """The reading options as they apply to one column."""

    na: tuple[str, ...] = ()
    strip: tuple[str, ...] = ()
    kind: str | None = None
    dash: str | None = None
    decimal: str | None = None
    dates: str | None = None
    case: str | None = None

    @classmethod
    def of(cls, reading: Reading, name: str | None, *, labelled: bool = False) -> Self:
        scoped = reading.na, reading.strip, reading.read_as
        na, strip, kinds = (for_column(entries, name) for entries in scoped)
        coded = labelled and any(is_named(str(name), pattern) for pattern in reading.codes)
        kind = kinds[-1] if kinds else "number" if coded else None
        return cls(na, strip, kind, reading.dash, reading.decimal, reading.dates, reading.case)

    def gaps(self, *, text: bool) -> list[str]:
        """What stands for a gap in a text column, or in any other."""
        if text:
            return ["", *self.na, *(() if "" in self.na else _TEXT_GAPS)]
        return ["", *self.na, *_TEXT_GAPS, *_NUMERIC_GAPS, *(() if self.dash == "zero" else DASHES)]

    def stripped(self, cells: pl.Series) -> pl.Series:
        """Trimmed cells, with Hangul composed and without the texts of `strip` at either end."""
        if cells.str.contains("[\u1100-\u11ff]").any():
            cells = cells.str.normalize("NFC")
        if not any(self.strip):
            return cells
        longest_first = sorted(filter(None, self.strip), key=len, reverse=True)
        texts = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) for text in longest_first)
        pattern = rf"^(?:(?:{texts})\s*)+|(?:\s*(?:{texts}))+$"
        return cells.str.replace_all(pattern, "")


def gap_spellings(reading: Reading) -> list[str]:
    """What stands for a gap in every column that is not text."""
    return CellOptions.of(reading, None).gaps(text=False)


def trimmed(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_PADDING)


def normalized(cells: pl.Series, form: Literal["NFC", "NFKC"] = "NFC") -> pl.Series:
    may_change = cells.str.contains(r"[^\x00-\x7f가-힣]").any()
    return cells.str.normalize(form) if may_change else cells


def count_marks(name: str, gaps: pl.Series, marks: GapMarks) -> None:
    for mark, count in gaps.filter(gaps != "").alias("mark").value_counts().iter_rows():
        marks[name, mark] += count


def gap_notes(columns: Sequence[Column], marks: GapMarks) -> list[Note]:
    """How often each spelling of a gap stood in these columns."""
    found: dict[str, Counter[str]] = {}
    for (name, mark), count in sorted(marks.items()):
        found.setdefault(name, Counter())[mark] = count
    notes, counted = [], {}
    for column in columns:
        if counts := found.get(column.name):
            listed = [Text("reading.mark_count", mark=m, count=n) for m, n in counts.items()]
            text = Text("reading.marks_in_column", column=column.name, marks=listed)
            if column.kind is Kind.TEXT and not counts.keys().isdisjoint(_TEXT_GAPS):
                keep = Mention("na", f"{column.name}=")
                told = Text("reading.missing_marks_in_text", marks=text, keep=keep)
                notes.append(Note("missing_marks_in_text", told, (column.name,)))
            else:
                counted[column.name] = text
    if counted:
        told = Text("reading.missing_marks", marks=some(list(counted.values())))
        notes.insert(0, Note("missing_marks", told, tuple(counted)))
    return notes
