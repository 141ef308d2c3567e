"""A split's model, and what it says about rows that it was not fitted to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import count_codes
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.formula import Variable
from betahat.lazy import cached_property
from betahat.model.covariance import Covariance, critical_value
from betahat.model.notes import level_name
from betahat.model.scale import response_scale
from betahat.numerics.aliasing import independent_columns
from betahat.numerics.arrays import Indices, Mask, Matrix, Values, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, triangulate

# Rows without a prediction, by (what happened, the level or coefficient).
Causes = Counter[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class DesignRows:
    """Rows as a design sees them. A level that it has not learned is negative in `values`."""

    frame: Frame
    values: Mapping[str, Values]
    matrix: BlockMatrix
    response: Vector

    @classmethod
    def of(cls, design: Design, frame: Frame, *, strict: bool = False) -> Self:
        if frame.fills != design.learned.fills:
            frame = Frame(frame.block, frame.offset, frame.rows, design.learned.fills)
        values = design.values(frame, strict=strict)
        known = values | {code: np.maximum(values[code], 0) for code in design.learned.levels}
        matrix = design.assemble(known, frame.size, design.weights(frame))
        return cls(frame, values, matrix, np.asarray(design.response(frame), dtype=float))

    def __getitem__(self, rows: slice) -> Self:
        matrix = self.matrix
        if rows.stop - rows.start == matrix.size:
            return self
        part = replace(
            matrix,
            size=rows.stop - rows.start,
            dense=[column[rows] for column in matrix.dense],
            sparse=[columns.rows(rows) for columns in matrix.sparse],
            weights=None if matrix.weights is None else matrix.weights[rows],
        )
        values = {code: value[..., rows] for code, value in self.values.items()}
        return type(self)(sliced(self.frame, rows), values, part, self.response[rows])


def sliced(frame: Frame, rows: slice) -> Frame:
    places = np.arange(rows.start, rows.stop) if frame.rows is None else frame.rows[rows]
    return Frame(frame.block, frame.offset, places, frame.fills)


@dataclass(frozen=True, eq=False)
class Forecast:
    """`predicted` is NaN where there is no prediction, and `margin` where there is no interval."""

    actual: Vector
    predicted: Vector
    weights: Vector | None
    mean: Vector | float
    """What the mean alone predicts."""
    causes: Causes = field(default_factory=Counter)
    margin: Vector | None = None
    original: tuple[Vector, Vector] | None = None
    """`actual` and `predicted` in the units of a response that was logged or rooted."""


@dataclass(frozen=True, eq=False)
class Fitted:
    """The fit to a split's training rows, on a design that other splits may share."""

    design: Design
    solution: Solution
    mean: float
    """Of the response."""
    counts: Mapping[str, Indices]
    """The training rows of each of the design's levels, by the factor's code."""
    columns: Mask | None = None
    """The design's columns that the model has, if not all."""
    covariance: Covariance | None = None
    """Given where prediction intervals are wanted."""
    smearing: Vector | None = None
    """Given where predictions are wanted in the original units too."""

    def restricted(self, columns: Mask) -> Self:
        """The fit of some columns, the intercept among them, to the same rows."""
        triangle, alias_tolerance = self.solution.triangle, self.solution.alias_tolerance
        wanted = np.append(columns, True)
        own = Triangle(triangulate(triangle.r[:, wanted]), triangle.shift[wanted], triangle.nobs)
        kept = columns.copy()
        kept[columns] = independent_columns(own, alias_tolerance[columns])
        solution = Solution.of(triangle, alias_tolerance, kept)
        return type(self)(self.design, solution, self.mean, self.counts, columns)

    def values(self, matrix: BlockMatrix) -> Vector:
        solution = self.solution
        return matrix.times(solution.centered, solution.shift) + solution.offset

    def forecast(self, rows: DesignRows) -> Forecast:
        predicted = self.values(rows.matrix)
        causes: Causes = Counter()
        for variable in self._factors:
            levels = rows.values[variable.code]
            unseen = (levels < 0) | (self.counts[variable.code] == 0)[np.maximum(levels, 0)]
            self.withhold(predicted, unseen, variable, rows, causes)
        names, vectors, bounds = self._blind_spots
        for tile in rows.matrix.tiles(outputs=len(names)) if names else ():
            off = (np.abs(tile.times(vectors)) > bounds[:, None]) & ~np.isnan(predicted[tile.rows])
            lost = off.any(axis=0)
            causes.update(("inestimable", names[j]) for j in off.argmax(axis=0)[lost].tolist())
            predicted[tile.rows][lost] = np.nan
        original = self.in_original_units(rows, predicted, self.smearing)
        margin = None if self.covariance is None else self._margin(rows.matrix, self.covariance)
        weights = rows.matrix.weights
        return Forecast(rows.response, predicted, weights, self.mean, causes, margin, original)

    def withhold(
        self, predicted: Vector, unseen: Mask, factor: Variable, rows: DesignRows, causes: Causes
    ) -> None:
        """Take back the predictions of the rows whose level is `unseen`, and count them."""
        if unseen.any():
            cells = self.design.evaluator(rows.frame, strict=False).codes(factor.expression)
            counts = count_codes(cells[unseen & ~np.isnan(predicted)])
            for code in np.flatnonzero(counts).tolist():
                level = level_name(factor.expression, cells.labels[code])
                causes["unseen_level", level] += int(counts[code])
            predicted[unseen] = np.nan

    def in_original_units(
        self, rows: DesignRows, predicted: Vector, smearing: Matrix | None
    ) -> tuple[Vector, Vector] | None:
        scale = None if smearing is None else response_scale(self.design.formula)
        if scale is None or smearing is None:
            return None
        actual = np.asarray(rows.frame.numbers(scale.column), dtype=float)
        return actual, scale.mean(predicted, smearing)

    @cached_property
    def _factors(self) -> list[Variable]:
        spans, columns = self.design.spans, self.columns
        terms = [term for term in spans if columns is None or columns[spans[term]].any()]
        codes = {code for term in terms for code in term.codes}
        return [factor for factor in self.design.recipe.factors if factor.code in codes]

    @cached_property
    def _blind_spots(self) -> tuple[list[str], Matrix, Vector]:
        """The aliased columns, and the directions in which the training rows say nothing."""
        absent = np.flatnonzero(~self.solution.kept)
        aliased = np.ones(len(absent), dtype=bool) if self.columns is None else self.columns[absent]
        if not aliased.any():
            return [], np.zeros((0, 0)), np.zeros(0)
        vectors, bounds = self.solution.null_space()
        return [self.design.names[j] for j in absent[aliased]], vectors[aliased], bounds[aliased]

    def _margin(self, matrix: BlockMatrix, covariance: Covariance) -> Vector:
        variances = covariance.row_variances(LeastSquaresEstimate(self.solution), matrix)
        variances += self.solution.variance / (1.0 if matrix.weights is None else matrix.weights)
        level = self.design.recipe.options.level
        margin: Vector = critical_value(covariance.df, level) * np.sqrt(variances)
        return margin
