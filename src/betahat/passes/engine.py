"""Who visits the blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

from betahat import progress
from betahat.data.blocks import Block, Column, Part, Source
from betahat.design.frame import RowFault
from betahat.errors import DataError
from betahat.messages import Text
from betahat.parallel import map_in_order
from betahat.passes.states import State, merge
from betahat.passes.threads import blas, blas_for_block

# Reduces a block, given the position of its first row in the whole source. It can be pickled.
Work = Callable[[Block, int], State]


class Engine(Protocol):
    def map(self, parts: Sequence[Part], work: Work[State]) -> Iterator[State]:
        """Each block's state, in order."""

    def reduce(self, parts: Sequence[Part], work: Work[State]) -> State | None:
        """All blocks' states merged in order; `None` if there is no block."""


class LocalEngine:
    def map(self, parts: Sequence[Part], work: Work[State]) -> Iterator[State]:
        def visit(numbered: tuple[Block, int]) -> State:
            with blas_for_block(numbered[0].size, len(numbered[0].cells)):
                return work(*numbered)

        return map_in_order(visit, _numbered(parts), within=blas.single_threaded)

    def reduce(self, parts: Sequence[Part], work: Work[State]) -> State | None:
        return reduce(merge, self.map(parts, work), None)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source, and the engine that visits it."""

    source: Source
    engine: Engine

    def map(self, columns: Sequence[Column], work: Work[State]) -> Iterator[State]:
        with self.locating():
            yield from self.engine.map(self.source.parts(columns), work)

    def reduce(self, columns: Sequence[Column], work: Work[State]) -> State:
        with self.locating():
            state = self.engine.reduce(self.source.parts(columns), work)
        if state is None:
            raise DataError(Text("fitting.no_rows"))
        return state

    @contextmanager
    def locating(self) -> Iterator[None]:
        try:
            yield
        except RowFault as fault:
            block, row, key, values = fault.args
            raise DataError(Text(key, place=self.source.place(block, row), **values)) from None
        except MemoryError as error:
            raise MemoryError(Text("command.out_of_memory")) from error


def _numbered(parts: Sequence[Part]) -> Iterator[tuple[Block, int]]:
    offset, task = 0, Text("fitting.reading_rows")
    for done, part in enumerate(parts):
        for block in part.blocks():
            known = block.progress is not None or len(parts) > 1
            progress.report(task, (done + (block.progress or 0)) / len(parts) if known else None)
            yield block, offset
            offset += block.size
