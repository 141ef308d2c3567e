"""Some columns of the rows that pass a filter, with their gaps, as something to pass over."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.analyses.describe.describing import unweighted_notes
from betahat.data.blocks import Block, Codes, Column, Kind, Source
from betahat.data.cells.gap_codes import sparing
from betahat.design.conditions import RowFilter, about_condition, absent_values
from betahat.design.derivation import converted, read_step
from betahat.design.derived import with_derived
from betahat.design.frame import Frame, gaps
from betahat.design.kinds import matched_by_text
from betahat.design.labelled import as_its_codes, as_used
from betahat.design.screening import Tally
from betahat.errors import DataError, Note, OptionError
from betahat.formula import Call, Expression, Name, read_condition
from betahat.formula.functions import function_of
from betahat.formula.names import match
from betahat.formula.resolver import reading
from betahat.messages import Text, some
from betahat.passes.engine import Dataset
from betahat.passes.states import State

MOST_COLUMNS = 1000


@dataclass(frozen=True)
class Measure:
    """A column, or an expression such as `reverse(q3, 1, 5)`."""

    name: str
    expression: Expression
    as_levels: bool = False

    @property
    def is_reversed(self) -> bool:
        return isinstance(self.expression, Call) and self.expression.function == "reverse"

    @property
    def shown(self) -> Text | str:
        if self.is_reversed and isinstance(item := self.expression.operands[0], Name):
            return Text("survey.reversed", item=item.name)
        return self.name


def read_measures(texts: Sequence[str], names: Sequence[str]) -> list[Measure]:
    """A column's name needs no quotes here, and `q1:q5` is a run of columns."""
    found = [each for text in texts for each in _measures(text, dict.fromkeys(names))]
    if len(found) > MOST_COLUMNS:
        raise OptionError(Text("survey.too_many_columns", count=len(found), most=MOST_COLUMNS))
    for place, each in enumerate(found):
        # A table's rows go by name, which `x` and `C(x)` share.
        if any(each.name == other.name for other in found[:place]):
            raise OptionError(Text("derive.item_twice", item=each.name))
    return found


def _measures(text: str, names: Mapping[str, None]) -> Iterator[Measure]:
    if name := match(unicodedata.normalize("NFC", text.strip()), names)[0]:
        yield Measure(name, Name(name))
        return
    with reading(text, names, "derive") as resolver:
        for node in resolver.items([resolver.parse()]):
            expression, typed = resolver.resolve(node), resolver.typed(node)
            if as_levels := isinstance(expression, Call) and expression.function == "C":
                expression, typed = expression.operands[0], resolver.typed(node.operands[0])
            name = expression.name if isinstance(expression, Name) else typed
            yield Measure(name, expression, as_levels)


def items_of(name: str, source: Source) -> list[Measure]:
    """The items of a column that is derived as their mean or sum; empty for any other."""
    if name not in source.definitions:
        return []
    text = unicodedata.normalize("NFC", source.definitions[name])
    score = read_step(name, text, tuple(source.names))
    items = score.operands if function_of(score).takes_items else ()
    return [Measure(x.name if isinstance(x, Name) else text[slice(*x.span)], x) for x in items]


@dataclass(frozen=True, eq=False)
class _Screen:
    columns: Sequence[Column]
    read: Mapping[str, Column]
    row_filter: RowFilter | None
    complete: Sequence[int]
    """The places of the columns in which a gap costs the row."""

    def __call__(
        self, work: Callable[[Sequence[Any]], State], block: Block, offset: int
    ) -> tuple[State, Tally]:
        cells = [converted(block.cells[c.name], self.read[c.name], c, block) for c in self.columns]
        tally, passing = Tally(block.size, marks=block.marks), np.ones(block.size, bool)
        if self.row_filter:
            passing, matches = self.row_filter(block, offset)
            tally = replace(tally, filtered=int(np.sum(~passing)), matches=matches)
        for column, own in zip(self.columns, cells, strict=True):
            if not isinstance(own, Codes) and (infinite := np.isinf(own) & passing).any():
                row = int(infinite.argmax())
                raise Frame(block).fault(row, "fitting.infinite", column=column.name, cell=own[row])
        missing = {self.columns[i].name: gaps(cells[i]) & passing for i in self.complete}
        tally.gaps.update({name: int(rows.sum()) for name, rows in missing.items()})
        used = passing & ~np.any([*missing.values()], axis=0)
        rows = np.flatnonzero(used)
        kept = cells if used.all() else [own[rows] for own in cells]
        return work(kept), replace(tally, used=len(rows))


@dataclass(frozen=True, eq=False)
class SurveySample:
    data: Dataset
    measures: Sequence[Measure]
    where: str | None
    screen: _Screen

    @classmethod
    def of(
        cls,
        data: Dataset,
        measures: Sequence[Measure],
        where: str | None,
        *,
        complete: Sequence[int] = (),
        numeric: bool = True,
    ) -> Self:
        """If `numeric`, a column with value labels is its codes, and other text is refused."""
        source = data.source
        source = with_derived(
            source, {m.name: m.name for m in measures if not isinstance(m.expression, Name)}
        )
        source.expect([m.name for m in measures], [m.name for m in measures if m.as_levels])
        columns = [
            _numeric(m, source) if numeric else source.column(m.name, as_levels=m.as_levels)
            for m in measures
        ]
        read, row_filter = {column.name: column for column in columns}, None
        if where is not None:
            with about_condition():
                condition = read_condition(str(where), tuple(source.names))[0]
            texts = matched_by_text(condition)
            for name in condition.columns:
                column = source.column(name, as_levels=name in texts)
                # Only a factor has its non-answers as values that the filter can let through.
                is_factor = name in read and read[name].kind is Kind.TEXT
                read[name] = column if is_factor else as_used(column, (), [condition])
            row_filter = RowFilter.of(condition, read, source)
        screen = _Screen(columns, read, row_filter, complete)
        return cls(replace(data, source=source), measures, where, screen)

    def reduce(self, work: Callable[[Sequence[Any]], State]) -> tuple[State, Tally]:
        """`work` gets the cells of each measure."""
        return self.data.reduce(list(self.screen.read.values()), partial(self.screen, work))

    def notes(self, tally: Tally) -> list[Note]:
        source = self.data.source
        filtering = self.screen.row_filter.condition.columns if self.screen.row_filter else ()
        notes = [*sparing(source.notes(list(self.screen.read.values()), tally.marks), filtering)]
        if self.where is not None:
            said = {"count": tally.filtered, "read": tally.read, "condition": self.where}
            notes.append(Note("rows_filtered", Text("fitting.filtered", **said)))
        if gapped := +tally.gaps:
            shown = {each.name: each.shown for each in self.measures}
            counts = [
                Text("survey.gaps_in", column=shown[c], count=n) for c, n in gapped.most_common()
            ]
            rows = tally.read - tally.filtered
            text = Text("survey.dropped", count=rows - tally.used, read=rows, columns=some(counts))
            notes.append(Note("rows_dropped", text, tuple(gapped)))
        return notes + unweighted_notes(source) + absent_values(tally.matches)

    def require_rows(self, tally: Tally, fewest: int) -> None:
        if tally.used < fewest:
            told = Text("survey.too_few_rows", count=tally.used, fewest=fewest)
            for note in self.notes(tally):
                if note.code in ("rows_filtered", "rows_dropped", "value_absent"):
                    told = Text("formula.and_absent", lost=told, absent=note.text)
            raise DataError(told)


def _numeric(measure: Measure, source: Source) -> Column:
    column = as_its_codes(source.column(measure.name))
    if measure.as_levels or column.kind in (Kind.TEXT, Kind.DATE):
        raise DataError(Text("survey.not_numeric", column=measure.name))
    return column
