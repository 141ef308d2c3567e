"""The steps from raw columns to a derived one: their kinds, their values, and what they met."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Block, Cells, Codes, Column, Derivation, GapMarks, Kind
from betahat.data.cells.series import convert
from betahat.design.conditions import present, sought_values
from betahat.design.evaluation import Evaluator, as_numbers
from betahat.design.frame import Frame, gaps
from betahat.design.kinds import branches, column_of, compared, is_gap, kind_of
from betahat.design.labelled import with_gaps
from betahat.design.levels import GAP, as_codes, label, level_numbers
from betahat.errors import FormulaError, Note
from betahat.formula import Call, Constant, Expression, quote
from betahat.formula.expressions import literal
from betahat.formula.functions import function_of
from betahat.formula.resolver import reading
from betahat.formula.scores import band_labels
from betahat.messages import Text, some
from betahat.numerics.arrays import Mask, Vector


@contextmanager
def about_derived(name: str) -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise FormulaError(Text("derive.in_column", name=name, problem=error.text)) from None


def read_step(name: str, text: str, names: tuple[str, ...]) -> Expression:
    with about_derived(name):
        with reading(text, names, within="derive") as resolver:
            expression = resolver.resolve(resolver.parse())
        for part in expression.walk():
            if function_of(part).learns or function_of(part).stands == "outermost":
                raise FormulaError(Text("derive.only_in_formula", found=part.code))
            if any(map(is_gap, compared(part))):
                raise FormulaError(Text("derive.compared_with_gap"))
            if not part.columns and (part is expression or function_of(part).stands == "derive"):
                raise FormulaError(Text("derive.no_column"))
    return expression


@dataclass(frozen=True, eq=False)
class Steps:
    """A `Derivation`, read. `inputs` has the source's column for each raw name."""

    expressions: Mapping[str, Expression]
    columns: Mapping[str, Column]
    inputs: Mapping[str, Column]

    @classmethod
    def of(cls, derivation: Derivation) -> Self:
        columns, expressions = {column.name: column for column in derivation.inputs}, {}
        renamed = dict(derivation.renamed)
        inputs = {name: replace(c, name=renamed.get(name, name)) for name, c in columns.items()}
        for name, text in derivation.steps:
            expressions[name] = expression = read_step(name, text, tuple(columns))
            with about_derived(name):
                column = column_of(expression, columns)
            order = tuple(dict.fromkeys(_order(expression, columns)))
            columns[name] = replace(column, name=name, order=order * (column.kind is Kind.TEXT))
        return cls(expressions, columns, inputs)

    def __call__(self, block: Block, *, refuses: bool) -> Block:
        """With each step's cells, and the counts that `notes` reads.

        A row that has no value in some step is a `RowFault` if it `refuses`, and else `undefined`.
        """
        if block.unmoved:
            block = replace(block, unmoved=self(block.at_rest(), refuses=False).cells)
        cells, marks, broken = dict(block.cells), GapMarks(), np.zeros(block.size, bool)
        for name, expression in self.expressions.items():
            frame = Frame(replace(block, cells=cells))
            evaluator = _Deriver(frame, self.columns, name, None if refuses else broken)
            cells[name] = evaluator.value(expression)
            marks += evaluator.marks + Counter({(name, "rows"): block.size})
            lenient = _Deriver(frame, self.columns, name, broken.copy())
            for subject, values in sought_values(expression, self.columns).items():
                found = present(lenient.tested(subject), values, column_of(subject, self.columns))
                marks.update((name, _equality(subject, v)) for v in values if found[v])
        if broken.any():
            cells[name] = _without(cells[name], broken)
        return replace(block, cells=cells, marks=marks, undefined={name: broken})

    def notes(self, marks: GapMarks, is_training: bool) -> Iterator[Note]:
        for name, expression in self.expressions.items():
            for code in ("partly_answered", "too_few_answers"):
                if count := marks[name, code]:
                    text = Text(f"derive.{code}", name=name, count=count, rows=marks[name, "rows"])
                    yield Note(code, text, (name,))
            sought = sought_values(expression, self.columns).items()
            named = [_equality(subject, value) for subject, values in sought for value in values]
            absent = [each for each in named if not marks[name, each]]
            if absent and is_training and marks[name, "rows"]:
                text = Text("derive.value_absent", name=name, values=some(absent))
                yield Note("value_absent", text, (name,))


def _equality(subject: Expression, value: float | str) -> str:
    return f"{subject.code} == {literal(value)}"


def _order(expression: Expression, columns: Mapping[str, Column]) -> Sequence[str]:
    """A text's levels in the order in which they are written."""
    if isinstance(expression, Constant):
        return [] if is_gap(expression) else [label(expression.value, Kind.NUMBER)]
    if isinstance(expression, Call) and expression.function == "cut":
        settings: Any = expression.settings
        return band_labels(**settings)
    if values := branches(expression):
        return [level for value in values for level in _order(value, columns)]
    levels = function_of(expression).levels
    return levels if levels and isinstance(levels, tuple) else column_of(expression, columns).order


def converted(cells: Cells, found: Column, wanted: Column, block: Block) -> Cells:
    """A column's cells as another kind."""
    if wanted.kind is Kind.TEXT:
        if wanted.labelled and not isinstance(cells, Codes):
            cells = convert(cells, found.kind, wanted)
        levels = as_codes(cells, found.kind)
        if not wanted.answers_only:
            return levels
        return _without(levels, level_numbers(levels, wanted.omitted) >= 0)
    if found.kind is Kind.TEXT or (wanted.kind is Kind.DATE and found.kind is Kind.NUMBER):
        untested = tuple(code for code in wanted.non_answers if code not in wanted.kept)
        numbers = replace(wanted, non_answers=untested)
        return as_numbers(as_codes(cells, found.kind), numbers, Frame(block))
    return with_gaps(cells, set(found.kept) - set(wanted.kept))


def _without(cells: Cells, rows: Mask) -> Cells:
    if isinstance(cells, Codes):
        return Codes(np.where(rows, GAP, cells.codes), cells.labels)
    return np.where(rows, np.nan, cells)


class _Deriver(Evaluator):
    """Gaps pass through. A value outside a domain is marked in `broken`, or else a `RowFault`."""

    def __init__(
        self, frame: Frame, columns: Mapping[str, Column], name: str, broken: Mask | None
    ) -> None:
        super().__init__(frame, columns, strict=False)
        self.name, self.broken, self.marks = name, broken, GapMarks()

    def value(self, expression: Expression) -> Any:
        if isinstance(expression, Call) and expression.function == "missing":
            return gaps(self.value(expression.operands[0])).astype(float)
        return self._choose(expression) if branches(expression) else super().value(expression)

    def _choose(self, expression: Expression) -> Cells:
        """A value is computed only in the rows that choose it. A gap in a condition stays a gap."""
        size, kind = self.frame.size, kind_of(expression, self.columns)
        is_single = column_of(expression, self.columns).single_precision
        blank = -1 if kind is Kind.TEXT else np.float32(np.nan) if is_single else np.nan
        chosen = np.full(size, blank)
        undecided, levels = np.ones(size, bool), dict[str, None]()
        conditions = [*map(self.numbers, expression.operands[:-1:2]), np.ones(size)]
        for holds, branch in zip(conditions, branches(expression), strict=True):
            rows, undecided = undecided & (holds == 1), undecided & (holds == 0)
            if is_gap(branch) or not rows.any():
                continue
            own = self._on(self.frame.keeping(rows))
            if kind is not Kind.TEXT:
                # Beside wider values, a stored one is widened by way of its digits.
                if (numbers := own.stored(branch)).itemsize < chosen.itemsize:
                    distinct, places = np.unique(numbers, return_inverse=True)
                    numbers = distinct.astype(str).astype(float)[places]
                chosen[rows] = numbers
            else:
                value = own.value(branch)
                if branch.varies:
                    cells = as_codes(value, kind_of(branch, self.columns))
                else:
                    cells = Codes(np.zeros(1, np.intp), [label(value, Kind.NUMBER)])
                levels |= dict.fromkeys(cells.labels)
                chosen[rows] = level_numbers(cells, list(levels))
        return Codes(chosen, list(levels)) if kind is Kind.TEXT else chosen

    def _apply(self, expression: Expression, operands: Sequence[Vector]) -> Any:
        result = super()._apply(expression, operands)
        if isinstance(result, Codes):
            return result
        skipped, lost = reduce(np.logical_or, map(np.isnan, operands)), np.isnan(result)
        if function_of(expression).takes_items:
            self.marks[self.name, "partly_answered"] += int(np.count_nonzero(skipped & ~lost))
            self.marks[self.name, "too_few_answers"] += int(np.count_nonzero(lost))
        broken = np.isinf(result) | (lost & ~skipped)
        if self.broken is not None:
            self.broken[self.frame.positions[broken]] = True
        elif broken.any():
            row = int(broken.argmax())
            cells = [f"{quote(n)} = {self.frame.quote(n, row)}" for n in expression.columns]
            is_reversal = isinstance(expression, Call) and expression.function == "reverse"
            key = "derive.off_the_scale" if is_reversal else "derive.outside_domain"
            found = expression.settings if isinstance(expression, Call) and is_reversal else {}
            ends = {end: literal(value) for end, value in found.items()}
            raise self.frame.fault(row, key, found=expression.code, cells=cells, **ends)
        return result
