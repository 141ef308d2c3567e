"""Where a file's table is, and what each row around it or within it was taken for."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from betahat.data.area import row_spans
from betahat.data.options import Reading
from betahat.data.table.headings import find_headings
from betahat.data.table.neighbours import heading_below, holds_table
from betahat.data.table.rows import Body, RawRow
from betahat.data.table.totals import Totals
from betahat.data.table.wording import is_total_label
from betahat.errors import DataError, Note
from betahat.messages import Mention, Text, some

_REMARK = re.compile(
    r"※|\*+ ?[^\W\d]|[*#]+ \w|\d\) |[`=_-]{3,}$|[^:]*\w ?[:：]$"
    r"|\W?(?:sources?|notes?|자료\w*|출처|비고|주\d?)\s*[:：)]",
    re.IGNORECASE,
)
_SHOWN_CHARACTERS = 40

_MOST_PLACES = 50


@dataclass
class Layout:
    """Rows are known by their lines, which count from 1 as the user sees them."""

    reading: Reading
    titles: list[RawRow] = field(default_factory=list)
    headings: list[RawRow] = field(default_factory=list)
    first_line: int = 1
    last_line: int = sys.maxsize
    remarks: list[RawRow] = field(default_factory=list)
    repeated_headings: set[int] = field(default_factory=set)
    totals: Totals = field(default_factory=Totals)
    file: str = ""
    next_table: RawRow | None = None
    """The heading of a second table."""

    @classmethod
    def of(cls, rows: Sequence[RawRow], body: Body, reading: Reading, file: str) -> Self:
        """The layout that the first rows of a sheet or text file show."""
        lines = np.array([row.line for row in rows])
        if reading.header is None:
            headings = find_headings(rows, body)
            if not headings:
                row = next(filter(body.spans, rows))
                cell = _shown(row.filled[0])
                if body.figures and not any(map(row.cell, body.figures)):
                    below = Mention("range", f"A{row.line + 1}")
                    values = {"line": row.line, "cell": cell, "below": below}
                    raise DataError(Text("layout.only_title", file=file, **values), "header")
                raise DataError(Text("layout.no_header", file=file, line=row.line, cell=cell))
            kept = among(np.array([row.line for row in headings]), reading.keep_rows)
            headings = headings[: max(1, int(np.append(kept, True).argmax()))]
        else:
            headings = list(compress(rows, among(lines, reading.header_rows)))
            if reading.header_rows and not headings:
                raise DataError(Text("layout.empty_header", file=file, rows=reading.header))
        titles = [row for row in rows if headings and row.line < headings[0].line]
        first_line = headings[-1].line + 1 if headings else reading.area.first_line
        layout = cls(reading, titles, headings, first_line, reading.area.last_line, file=file)
        if reading.header is None and holds_table(titles):
            layout.next_table = headings[0]
        layout.find_next_table(rows, body)
        return layout

    def find_next_table(self, rows: Sequence[RawRow], body: Body) -> None:
        rows = [row for row in rows if self.first_line <= row.line <= self.last_line and row.filled]
        self.next_table = self.next_table or heading_below(rows, self.headings, body)

    def require_one_table(self) -> None:
        heading = self.next_table
        if not (heading and self.headings) or self.reading.range or heading.line > self.last_line:
            return
        if not among(np.array([heading.line]), self.reading.keep_rows)[0]:
            first = Mention("range", f"1:{heading.line - 1}")
            values = {"line": heading.line, "cell": _shown(heading.filled[0]), "first": first}
            raise DataError(Text("layout.table_below", file=self.file, **values))

    def find_remarks(self, rows: Sequence[RawRow], body: Body) -> None:
        """End the table above the remarks among the file's last rows.

        A row without figures may be an observation with gaps, so the remarks begin at the first
        such row that is marked as one, set apart, out of its column, or under a total.
        """
        rows = [row for row in rows if self.first_line <= row.line <= self.last_line]
        spaced = all(row.line + 1 < later.line for row, later in pairwise(rows[:3]))
        kept = among(np.array([row.line for row in rows]), self.reading.keep_rows)
        start = len(rows)
        for index in reversed(range(1, len(rows) if len(body.columns) > 1 else 0)):
            row, above, first = rows[index], rows[index - 1], rows[index].filled[0]
            figures, words = body.split(row)
            sparse, apart = not body.spans(row), row.line > above.line + 1 and not spaced
            marked = bool(_REMARK.match(first)) and body.columns[0].count(first) < 2
            if len(row.cells) < len(body.columns) and is_total_label(first):
                sparse = marked = True
            signs = (sparse, not figures, marked, apart and (marked or words))
            if kept[index] or sum(map(bool, signs)) < 2:
                break
            # A phrase is out of place among figures, and a sentence among short labels.
            longest = sorted(map(len, body.columns[0]))[len(body.columns[0]) * 3 // 4]
            long = first == row.cells[0] and first.count(" ") > 3 and len(first) > 3 * longest
            phrase = " " in first and (words or apart or long)
            under_total = (
                is_total_label(above.filled[0]) and body.columns[0].count(above.filled[0]) < 2
            )
            if marked or phrase or (apart and body.figures) or under_total:
                start = index
        if rows[start:]:
            self.remarks, self.last_line = rows[start:], rows[start].line - 1
        self.find_next_table(rows, body)
        self.require_one_table()

    def find_repeats(self, rows: Iterable[RawRow], heading: RawRow) -> None:
        """Leave out those of the rows that repeat a heading within the table."""
        if len(heading.filled) > 1:
            within = (row for row in rows if self.first_line <= row.line <= self.last_line)
            self.repeated_headings.update(row.line for row in within if row.repeats(heading))

    def add_totals(self, found: Totals) -> None:
        lines = np.array([*self.totals.lines, *found.lines], np.int64)
        self.totals.lines = lines[~among(lines, self.reading.keep_rows)].tolist()
        named = sorted((self.totals.named | found.named).items())
        self.totals.named = {line: label for line, label in named if line in self.totals.lines}
        self.totals.doubtful = found.doubtful

    def how_read(self) -> dict[str, Any]:
        lines = [row.line for row in self.headings]
        header = "-".join(map(str, dict.fromkeys(lines[:1] + lines[-1:]))) or "none"
        return {"header": header, "header_line": min(lines, default=None)}

    def is_data(self, lines: NDArray[np.int64], *, or_total: bool = False) -> NDArray[np.bool_]:
        found = (lines >= self.first_line) & (lines <= self.last_line)
        if left_out := [*self.repeated_headings, *(() if or_total else self.totals.lines)]:
            found &= ~np.isin(lines, left_out) | among(lines, self.reading.keep_rows)
        return found & ~among(lines, skip) if (skip := self.reading.skip_rows) else found

    def roles(self, rows: Sequence[RawRow]) -> Iterator[str]:
        """What each row was taken for."""
        known = {
            **dict.fromkeys(self.totals.lines, "total"),
            **dict.fromkeys(
                [*self.repeated_headings, *(row.line for row in self.headings)], "heading"
            ),
            **{row.line: "title" for row in self.titles},
            **{row.line: "remark" for row in self.remarks},
        }
        for row, is_data in zip(
            rows, self.is_data(np.array([row.line for row in rows])), strict=True
        ):
            yield (
                "blank" if not row.filled else "data" if is_data else known.get(row.line, "skipped")
            )

    def notes(self, place: Callable[[int], Text]) -> Iterator[Note]:
        def told(key: str, row: RawRow, **more: object) -> Note:
            text = Text(key, place=place(row.line), cell=_shown(row.filled[0]), **more)
            return Note("rows_skipped", text)

        def listed(labels: dict[int, str], total: int, most: int = 5) -> object:
            rows = [
                Text("layout.labelled_row", place=place(n), cell=_shown(label))
                if label
                else place(n)
                for n, label in islice(labels.items(), most)
            ]
            return some(rows, most, total)

        if self.reading.header is None:
            if self.titles:
                yield told("layout.skipped_title", self.titles[0])
            if len(self.headings) > 1:
                yield told("layout.several_headings", self.headings[0], count=len(self.headings))
        if self.repeated_headings:
            places = some([place(line) for line in sorted(self.repeated_headings)], 5)
            yield Note("rows_skipped", Text("layout.repeated_headings", places=places))
        if count := len(self.totals.lines):
            rows = listed(self.totals.named, count)
            yield Note("totals_row", Text("layout.totals", count=count, rows=rows))
        if doubtful := self.totals.doubtful:
            # A place has a row for each year, and the user needs every place to filter them out.
            firsts = {label or line: line for line, label in reversed(doubtful.items())}
            shown = {line: doubtful[line] for line in sorted(firsts.values())}
            rows = listed(shown, len(doubtful), _MOST_PLACES if all(shown.values()) else 5)
            yield Note("totals_among_rows", Text("layout.totals_among_rows", rows=rows))
        if self.remarks:
            yield told("layout.skipped_remarks", self.remarks[0])


def among(lines: NDArray[np.int64], entries: Sequence[str]) -> NDArray[np.bool_]:
    """Which of the lines an option names."""
    found = np.zeros(len(lines), np.bool_)
    for first, last in row_spans(entries) or ():
        found |= (lines >= first) & (lines <= last)
    return found


def _shown(cell: str) -> str:
    return cell.strip()[:_SHOWN_CHARACTERS]
