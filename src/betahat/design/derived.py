"""Derived columns, as a source that computes them from each block of another."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from betahat.data.blocks import (
    Block,
    Cells,
    Column,
    Derivation,
    GapMarks,
    Kind,
    Part,
    Source,
    Wrapper,
)
from betahat.design.derivation import Steps, about_derived, converted, read_step
from betahat.design.frame import RowFault
from betahat.design.labelled import as_used, uses
from betahat.errors import DataError, Note, OptionError
from betahat.formula import Expression
from betahat.formula.names import match
from betahat.messages import Text, some


def with_derived(source: Source, definitions: Mapping[str, str]) -> Source:
    """The source with these further columns, of which it may have some already."""
    new = {name: text for name, text in definitions.items() if source.definitions.get(name) != text}
    if new and isinstance(source, DerivedSource) and not new.keys() & source.definitions.keys():
        # One layer, so that every derivation starts from the raw columns.
        return with_derived(source.source, {**source.definitions, **new})
    return DerivedSource(source, new) if new else source


class DerivedSource(Wrapper):
    """A derived `Column` carries its `Derivation`, so that a model keeps it for new rows."""

    def __init__(self, source: Source, definitions: Mapping[str, str]) -> None:
        super().__init__(source)
        self.definitions = {**source.definitions, **definitions}
        self._expressions: dict[str, Expression] = {}
        self._columns: dict[str, Column] = {}
        for name, text in definitions.items():
            if name in source.names:
                raise OptionError(Text("derive.name_taken", name=name), "derive")
            self._expressions[name] = read_step(name, text, tuple(self.names))
        self.expect(list(definitions))
        self._columns = {name: self._derived(name) for name in definitions}

    @classmethod
    def replaying(cls, source: Source, columns: Iterable[Column], needed: Collection[str]) -> Self:
        """New rows with a model's derived columns, wherever they have the raw ones.

        Rows that lack those may hold the derived column itself.
        """
        replay, names = cls(source, {}), dict.fromkeys(source.names)
        for column in columns:
            if (derivation := column.derivation) is None:
                continue
            found = {c.name: match(c.name, names)[0] for c in derivation.inputs}
            absent = [ours for ours, theirs in found.items() if theirs is None]
            if not absent:
                renamed = tuple((ours, str(theirs)) for ours, theirs in found.items())
                derivation = replace(derivation, renamed=renamed)
                replay._columns[column.name] = replace(column, derivation=derivation)
            elif column.name in needed and match(column.name, names)[0] is None:
                raise DataError(Text("derive.absent", name=column.name, absent=some(absent)))
        return replay

    @property
    def names(self) -> Sequence[str]:
        return [*dict.fromkeys([*self.source.names, *self._expressions, *self._columns])]

    def expect(self, names: Sequence[str], as_levels: Collection[str] = ()) -> None:
        used = [name for each in self._expressions.values() for name in each.columns]
        raw = [name for name in (*names, *used) if name not in {*self._expressions, *self._columns}]
        self.source.expect(raw, [name for name in as_levels if name in raw])

    def column(self, name: str, *, as_levels: bool = False) -> Column:
        return self._columns.get(name) or self.source.column(name, as_levels=as_levels)

    def _derived(self, name: str) -> Column:
        needed = {name}
        for step, expression in reversed(self._expressions.items()):
            needed.update(expression.columns if step in needed else ())
        steps = {step: each for step, each in self._expressions.items() if step in needed}
        used = uses(steps.values())
        with about_derived(name):
            inputs = tuple(
                as_used(
                    self.source.column(raw, as_levels=used[raw] == {"text"}), (), steps.values()
                )
                for raw in self.source.names
                if raw in needed
            )
        derivation = Derivation(tuple((step, self.definitions[step]) for step in steps), inputs)
        return replace(Steps.of(derivation).columns[name], derivation=derivation)

    def _split(self, columns: Sequence[Column]) -> tuple[list[Column], dict[str, Steps]]:
        """What to read for these columns, and the steps of those that are derived."""
        derived = [self._columns[c.name] for c in columns if c.name in self._columns]
        steps = {c.name: Steps.of(c.derivation) for c in derived if c.derivation}
        inputs = [column for each in steps.values() for column in each.inputs.values()]
        return [*(c for c in columns if c.name not in steps), *inputs], steps

    def parts(self, columns: Sequence[Column]) -> Sequence[Part]:
        wanted, steps = self._split(columns)
        read: dict[str, Column] = {}
        # A column is read once. Where it is wanted as two kinds, its text gives the other.
        for column in sorted(wanted, key=lambda c: c.kind is not Kind.TEXT):
            first = read.setdefault(column.name, column)
            read[column.name] = replace(first, kept=(*first.kept, *column.kept))
        parts = self.source.parts(list(read.values()))
        is_training = bool(self._expressions)
        return [_DerivedPart(part, columns, read, steps, is_training, self.place) for part in parts]

    def originals(self) -> Iterator[pl.DataFrame]:
        from betahat.data.write.types import in_step, typed_values

        if not self._expressions:
            return self.source.originals()
        derived = typed_values(self, list(self._columns.values()))
        return (raw.hstack(own) for raw, own in in_step(self.source.originals(), derived))

    def notes(self, columns: Sequence[Column], marks: GapMarks) -> list[Note]:
        wanted, steps = self._split(columns)
        is_training = bool(self._expressions)
        own = [note for each in steps.values() for note in each.notes(marks, is_training)]
        return [*self.source.notes([*dict.fromkeys(wanted)], marks), *dict.fromkeys(own)]


@dataclass(frozen=True, eq=False)
class _DerivedPart:
    part: Part
    columns: Sequence[Column]
    read: Mapping[str, Column]
    steps: Mapping[str, Steps]
    is_training: bool
    place: Callable[[Block, int], Text] | None
    """It is not pickled: a worker sends its `RowFault` back to be placed."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "place": None}

    @property
    def size(self) -> int | None:
        return getattr(self.part, "size", None)

    def blocks(self) -> Iterator[Block]:
        try:
            yield from map(self._extended, self.part.blocks())
        except RowFault as fault:
            if self.place is None:
                raise
            block, row, key, values = fault.args
            raise DataError(Text(key, place=self.place(block, row), **values)) from None

    def _extended(self, block: Block) -> Block:
        def read(column: Column) -> Cells:
            return converted(block.cells[column.name], self.read[column.name], column, block)

        cells, marks, undefined = {}, Counter(block.marks), dict(block.undefined)
        for column in self.columns:
            if (steps := self.steps.get(column.name)) is None:
                cells[column.name] = read(column)
                continue
            inputs = {name: read(each) for name, each in steps.inputs.items()}
            own = steps(replace(block, cells=inputs), refuses=self.is_training)
            undefined |= own.undefined
            # Two columns may share a step, whose rows count once.
            marks |= own.marks
            values = own.cells[column.name]
            cells[column.name] = converted(values, steps.columns[column.name], column, block)
        return replace(block, cells=cells, marks=marks, undefined=undefined)
