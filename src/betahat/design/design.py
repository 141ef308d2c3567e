"""A recipe with all that it learned from the training rows. New rows go through the same value."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product

import numpy as np

from betahat.data.blocks import Column
from betahat.design.columns import INTERCEPT, Coefficient, TermColumns, lay_out, plain_layout
from betahat.design.evaluation import Evaluator, Transforms, keywords
from betahat.design.frame import Fills, Frame
from betahat.design.levels import level_numbers
from betahat.design.recipe import Recipe
from betahat.formula import Call, Formula, Term, Variable
from betahat.formula.functions import function_of, unwrapped
from betahat.lazy import cached_property
from betahat.numerics.aliasing import DOUBLE_TOLERANCE, SINGLE_TOLERANCE
from betahat.numerics.arrays import Indices, Values, Vector
from betahat.numerics.matrix import BlockMatrix, SparseColumns

# For each variable's code: a factor's level numbers, or the values, with a row per basis column.
VariableValues = Mapping[str, Values]
# However few digits centring leaves, a relation among columns must hold this closely to count.
_MAX_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Learned:
    """Keys are the codes of expressions; those of `fills` are columns."""

    fills: Fills = field(default_factory=dict)
    transforms: Transforms = field(default_factory=dict)
    levels: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Each factor's levels, the reference first, with their rows."""
    scales: Mapping[str, list[list[float]]] = field(default_factory=dict)
    """For `standardize`: the mean and standard deviation of each column of each variable."""


@dataclass(frozen=True, eq=False)
class Design:
    recipe: Recipe
    learned: Learned

    @property
    def formula(self) -> Formula:
        return self.recipe.formula

    @cached_property
    def layout(self) -> tuple[TermColumns, ...]:
        levels = {code: list(counts) for code, counts in self.learned.levels.items()}
        widths = {v.code: self._width_of(v) for v in self.recipe.numerics if v.expression.operands}
        if not (levels or widths):
            return plain_layout(self.formula)
        return lay_out(self.formula, levels, widths)

    @cached_property
    def spans(self) -> dict[Term, slice]:
        """Each term's columns. A factor with a single level has none."""
        return {columns.term: columns.span for columns in self.layout}

    @cached_property
    def width(self) -> int:
        return self.formula.intercept + sum(columns.width for columns in self.layout)

    @cached_property
    def coefficients(self) -> tuple[Coefficient, ...]:
        first = [Coefficient(INTERCEPT, None)] if self.formula.intercept else []
        return (*first, *(c for columns in self.layout for c in columns.coefficients))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(coefficient.name for coefficient in self.coefficients)

    @cached_property
    def alias_tolerance(self) -> Vector:
        """The precision in which the user gave each column.

        The square of a year follows the year as it is stored, so the rounding of the year cannot
        be what sets them apart. A column beside a function of itself therefore counts as exact.
        """
        alias_tolerance = np.full(self.width, DOUBLE_TOLERANCE)
        given, learned = self.recipe.columns, self.learned
        single = {name for name, column in given.items() if _is_single(column)}
        if not (single or learned.transforms or learned.scales):
            return alias_tolerance
        named = (given[name] for v in self.recipe.numerics for name in v.expression.columns)
        uses = Counter(raw.name for column in named for raw in _raw(column))
        single = {name for name in single if all(uses[c.name] == 1 for c in _raw(given[name]))}
        for columns in self.layout:
            for v in (each.variable for each in columns.codings if each.levels is None):
                own = SINGLE_TOLERANCE if single >= {*v.expression.columns} else DOUBLE_TOLERANCE
                own = min(own * self._shortening(v), _MAX_TOLERANCE)
                alias_tolerance[columns.span] = np.maximum(alias_tolerance[columns.span], own)
        return alias_tolerance

    def _shortening(self, variable: Variable) -> float:
        """How many times shorter centring makes a column, which keeps all of its rounding."""
        spreads = [*self.learned.scales.get(variable.code, ())]
        call = unwrapped(variable.expression)
        if function_of(call).rescales and (own := self.learned.transforms.get(call.code)):
            spreads.append([own["mean"], own["std"]])
        return max((math.hypot(1, mean / std) for mean, std in spreads), default=1.0)

    def levels(self, variable: Variable) -> tuple[str, ...] | None:
        """A factor's levels, the reference first; `None` for a numeric variable."""
        counts = self.learned.levels.get(variable.code)
        return None if counts is None else tuple(counts)

    def evaluator(self, frame: Frame, *, strict: bool = True) -> Evaluator:
        return Evaluator(frame, self.recipe.columns, self.learned.transforms, strict=strict)

    def value(self, variable: Variable, evaluator: Evaluator) -> Values:
        """One entry of `VariableValues`, standardized if the model is."""
        if (levels := self.levels(variable)) is not None:
            return level_numbers(evaluator.codes(variable.expression), levels)
        if (scales := self.learned.scales.get(variable.code)) is None:
            value: Values = evaluator.value(variable.expression)
            return value
        numbers = evaluator.numbers(variable.expression)
        mean, std = np.array(scales).T
        return ((numbers.T - mean) / std).T  # type: ignore[no-any-return]

    def values(self, frame: Frame, *, strict: bool = True) -> dict[str, Values]:
        evaluator = self.evaluator(frame, strict=strict)
        return {v.code: self.value(v, evaluator) for v in self.formula.variables}

    def assemble(
        self,
        values: VariableValues,
        size: int,
        weights: Vector | None = None,
        only: Sequence[TermColumns] | None = None,
    ) -> BlockMatrix:
        """X for `size` rows with these values, all of which are finite or known levels.

        With `only`, the columns of all other terms are zero.
        """
        intercept = self.formula.intercept
        dense: dict[int, Values] = {0: np.ones(size, dtype=bool)} if intercept else {}
        sparse: list[SparseColumns] = []
        for columns in self.layout if only is None else only:
            if columns.width == 1 and len(columns.codings) == 1 and not columns.codings[0].levels:
                dense[columns.start] = values[columns.codings[0].variable.code].reshape(size)
                continue
            slots, cells = _cells(columns, values)
            for start, numbers in _products(columns, values):
                if slots is None:
                    dense[start] = numbers
                elif self.is_sparse(columns):
                    sparse.append(SparseColumns(start + cells, slots, numbers))
                else:
                    for slot, cell in enumerate(cells.tolist(), start=1):
                        dummy = slots == slot
                        dense[start + cell] = dummy if numbers is None else dummy * numbers
        at = sorted(dense)
        vectors = [dense[place] for place in at]
        places = np.array(at, dtype=np.intp)
        return BlockMatrix(size, self.width, vectors, places, sparse, intercept, weights)

    def is_sparse(self, columns: TermColumns) -> bool:
        """A few dummies cost less inside the BLAS call than as grouped sums of other columns."""
        cells = math.prod(each.width for each in columns.codings if each.levels is not None)
        return cells > min(16, 3 + len(self.layout) // 2)

    def weights(self, frame: Frame) -> Vector | None:
        name = self.recipe.options.weights
        return None if name is None else np.asarray(frame.numbers(name), dtype=float)

    def response(self, frame: Frame) -> Values:
        value: Values = self.evaluator(frame).value(self.formula.response.expression)
        return value

    def offsets(self, frame: Frame, *, strict: bool = True) -> Vector | None:
        """The sum of the formula's `offset()` terms in each row, if it has any."""
        evaluator = self.evaluator(frame, strict=strict)
        parts = [evaluator.numbers(offset.expression) for offset in self.formula.offsets]
        return reduce(np.add, parts) if parts else None

    def matrix(self, frame: Frame) -> BlockMatrix:
        """X for rows that were screened, with their weights."""
        return self.assemble(self.values(frame), frame.size, self.weights(frame))

    def augmented(self, frame: Frame) -> BlockMatrix:
        """[X y] for rows that were screened."""
        return self.matrix(frame).beside(self.response(frame))

    def _width_of(self, variable: Variable) -> int:
        call = variable.expression
        if not (isinstance(call, Call) and (width := function_of(call).width)):
            return 1
        return width(**keywords(call, self.learned.transforms))


def _is_single(column: Column) -> bool:
    """Whether it has single precision, or is derived only from columns that have."""
    if column.single_precision or column.derivation is None:
        return column.single_precision
    return all(raw.single_precision for raw in column.derivation.inputs)


def _raw(column: Column) -> Sequence[Column]:
    return column.derivation.inputs if column.derivation else [column]


def _strides(columns: TermColumns) -> list[int]:
    strides = [1]
    for coding in columns.codings[:-1]:
        strides.append(strides[-1] * coding.width)
    return strides


def _cells(columns: TermColumns, values: VariableValues) -> tuple[Indices | None, Indices]:
    """Each row's slot among the term's combinations of levels, and each slot's column."""
    slots, cells = None, np.zeros(1, dtype=np.intp)
    for coding, stride in zip(columns.codings, _strides(columns), strict=True):
        if coding.levels is None:
            continue
        own = values[coding.variable.code]
        own = own if coding.contrast else own + 1
        if slots is not None:
            own = (slots + (own - 1) * len(cells)) * ((slots > 0) & (own > 0))
        slots, cells = own, np.add.outer(np.arange(coding.width) * stride, cells).ravel()
    return slots, cells


def _products(columns: TermColumns, values: VariableValues) -> list[tuple[int, Values]]:
    """Each product of the term's numeric columns, with the design's column where it starts."""
    choices = [
        [(i * stride, row) for i, row in enumerate(np.atleast_2d(values[coding.variable.code]))]
        for coding, stride in zip(columns.codings, _strides(columns), strict=True)
        if coding.levels is None
    ]
    products = []
    for chosen in product(*choices):
        numbers = [np.asarray(row, dtype=float) for _, row in chosen]
        start = columns.start + sum(offset for offset, _ in chosen)
        products.append((start, reduce(np.multiply, numbers) if numbers else None))
    return products  # type: ignore[return-value]
