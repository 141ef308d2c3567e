"""The row filter: which rows meet its condition, and which of its values no row has."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block, Cells, Codes, Column, Kind, Source
from betahat.design.evaluation import Evaluator, is_among
from betahat.design.frame import Frame
from betahat.design.kinds import ORDERINGS, column_of, compared, kind_of
from betahat.design.labelled import as_level
from betahat.design.levels import count_codes
from betahat.errors import ConditionError, FormulaError, Note
from betahat.formula import Chain, Constant, Expression
from betahat.formula.expressions import NUMBER, literal
from betahat.formula.functions import function_of
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.numerics.arrays import Mask

_ROW = "row()"

# Counts blocks by (an expression's code, a value that it must equal, whether the block has it).
# For text, the value `None` stands for any numeral.
Matches = Counter[tuple[str, float | str | None, bool]]


@dataclass(frozen=True, eq=False)
class RowFilter:
    """A condition on the rows of one source."""

    condition: Expression
    columns: Mapping[str, Column]
    index: Cells | None = None
    """The value of `row()` for every row, unless that is its number from 1."""
    seeks_values: bool = True
    """False for a group's rows: a value that one group lacks is not absent from the data."""

    @classmethod
    def of(cls, condition: Expression, columns: Mapping[str, Column], source: Source) -> Self:
        """Raises `ConditionError` for a condition that does not suit the columns."""
        index = None
        if any(part.code == _ROW for part in condition.walk()):
            kind, index = source.row_index() or (Kind.NUMBER, None)
            columns = {**columns, _ROW: Column(_ROW, kind)}
        with about_condition():
            for part in condition.walk():
                if function_of(part).learns:
                    raise FormulaError(Text("formula.condition_learns", found=part.code))
            if not condition.varies or kind_of(condition, columns) is not Kind.BOOLEAN:
                raise FormulaError(Text("formula.needs_truth", part=condition.code))
        return cls(condition, columns, index, not source.is_subset)

    def __call__(self, block: Block, offset: int) -> tuple[Mask, Matches]:
        """Whether each row passes, and the values of the condition that the block holds."""
        if _ROW in self.columns:
            end = offset + block.size
            rows = np.arange(offset + 1, end + 1) if self.index is None else self.index[offset:end]
            cells: Any = block.cells
            block = replace(block, cells=ChainMap({_ROW: rows}, cells))
        evaluator = Evaluator(Frame(block, offset), self.columns, strict=False)
        matches: Matches = Counter()
        for subject, values in self._sought.items():
            found = present(evaluator.tested(subject), values, column_of(subject, self.columns))
            matches.update((subject.code, value, has) for value, has in found.items())
        return evaluator.value(self.condition) == 1, matches

    @cached_property
    def _sought(self) -> dict[Expression, list[float | str]]:
        return sought_values(self.condition, self.columns) if self.seeks_values else {}


def sought_values(
    expression: Expression, columns: Mapping[str, Column]
) -> dict[Expression, list[float | str]]:
    """The constants with which each part of an expression is tested for equality."""
    sought: dict[Expression, list[float | str]] = {}
    for part in expression.walk():
        if isinstance(part, Chain) and compared(part) and part.operators[0] not in ORDERINGS:
            subject = next(side for side in compared(part) if side.varies)
            values = [side.value for side in compared(part) if isinstance(side, Constant)]
            if values and kind_of(subject, columns) is not Kind.BOOLEAN:
                sought.setdefault(subject, []).extend(values)
    return sought


def present(cells: Cells, values: list[float | str], column: Column) -> dict[Any, bool]:
    if not isinstance(cells, Codes):
        if len(values) > 8:
            cells = np.unique(cells[is_among(cells, values, column)])
        return {value: bool(is_among(cells, [value], column).any()) for value in values}
    labels = {cells.labels[code] for code in np.flatnonzero(count_codes(cells)).tolist()}
    found: dict[Any, bool] = {value: as_level(value, column) in labels for value in values}
    if not (column.labelled or all(isinstance(value, str) for value in values)):
        found[None] = any(re.fullmatch(f"-?{NUMBER}", text) for text in labels)
    return found


def absent_values(matches: Matches) -> list[Note]:
    """A note on the values that no row has. A number that is sought among words is refused."""
    absent = [(code, value) for code, value, _ in matches if not matches[code, value, True]]
    for code, value in absent:
        if value is None:
            with about_condition():
                raise FormulaError(Text("formula.number_among_words", part=code))
    named = [f"{code} == {literal(value)}" for code, value in absent if value is not None]
    return [Note("value_absent", Text("formula.absent", values=some(named)))] if named else []


@contextmanager
def about_condition() -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise ConditionError(Text("formula.in_condition", problem=error.text)) from None
