"""Rows that a model was not fitted to: their linear predictor, or the reason why there is none."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from typing import Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import UNSEEN, count_codes
from betahat.formula import Variable
from betahat.model.estimate import Estimate
from betahat.model.notes import level_name
from betahat.numerics.arrays import Indices, Mask, Values, Vector
from betahat.numerics.matrix import BlockMatrix

# From the mildest to the worst. From `inestimable` on, a row has no prediction.
FLAGS = (
    *(None, "outside_filter", "new_group", "below_zero", "extrapolation"),
    *("inestimable", "unseen_level", "missing"),
)
_NO_PREDICTION = FLAGS.index("inestimable")
# Of a block's unseen levels, so that an identifier in the new data makes no endless note.
_LEVELS_COUNTED = 1000

# Counts of rows, by what happened and the column, level or coefficient that it happened to.
Causes = Counter[tuple[str, str]]


class Flags:
    """Each row's worst flag so far, as a place in `FLAGS`, and the count of rows by cause."""

    def __init__(self, size: int, *, first_cause_only: bool = False) -> None:
        self.worst = np.zeros(size, dtype=np.int8)
        self.causes: Causes = Counter()
        self._first_cause_only = first_cause_only

    @property
    def usable(self) -> Mask:
        return self.worst < _NO_PREDICTION

    def mark(self, rows: Mask, cause: str, subject: str, flag: str | None = None) -> None:
        if self._first_cause_only and FLAGS.index(flag) < _NO_PREDICTION:
            return
        if count := int(np.count_nonzero(rows := self._counted(rows))):
            self.causes[cause, subject] += count
            self._raise(rows, flag)

    def mark_unseen(self, rows: Mask, factor: Variable, new: "NewRows") -> None:
        if (rows := self._counted(rows)).any():
            cells = new.design.evaluator(new.frame, strict=False).codes(factor.expression)[rows]
            codes = np.flatnonzero(counts := count_codes(cells))
            names = (level_name(factor.expression, cells.labels[code]) for code in codes.tolist())
            self.mark_levels(rows, names, counts[codes])

    def mark_levels(self, rows: Mask, names: Iterable[str], counts: Values) -> None:
        """Rows with unseen levels, which have these `names` and `counts`."""
        most = None if self._first_cause_only else _LEVELS_COUNTED
        for name, count in zip(names, counts[:most].tolist(), strict=False):
            self.causes["unseen_level", name] += count
        self._raise(rows, "unseen_level")

    def _counted(self, rows: Mask) -> Mask:
        return rows & self.usable if self._first_cause_only else rows

    def _raise(self, rows: Mask, flag: str | None) -> None:
        self.worst[rows] = np.maximum(self.worst[rows], FLAGS.index(flag))


class NewRows:
    """A level that the design lacks is negative in `values`, and the reference in `matrix`."""

    def __init__(self, design: Design, frame: Frame, mean_weight: float | None = None) -> None:
        """`mean_weight` is that of the training rows. Held-out rows show it themselves."""
        if frame.fills != design.learned.fills:
            frame = Frame(frame.block, frame.offset, frame.rows, design.learned.fills)
        self.design, self.frame, self.mean_weight = design, frame, mean_weight
        with np.errstate(all="ignore"):
            self.values = values = design.values(frame, strict=False)
            known = {code: np.maximum(values[code], 0) for code in design.learned.levels}
            self.matrix = design.assemble(values | known, frame.size)

    def take(self, rows: Indices, matrix: BlockMatrix) -> Self:
        """Some of the rows, whose `matrix` the caller has. Only the factors keep their `values`."""
        part = copy(self)
        part.frame, part.matrix = self.frame.take(rows), matrix
        part.values = {code: self.values[code][rows] for code in self.design.learned.levels}
        return part

    def predictor(
        self, estimate: Estimate, flags: Flags, absent: Mapping[str, Mask] | None = None
    ) -> Vector:
        """NaN in the rows that have none, which are marked in `flags`.

        `absent` marks, by a factor's code, the design's levels that the fitted rows lacked.
        """
        for factor in self.design.recipe.factors:
            levels = self.values[factor.code]
            unseen = levels == UNSEEN
            if absent and (lacking := absent[factor.code]).any():
                unseen |= lacking[np.maximum(levels, 0)] & (levels >= 0)
            flags.mark_unseen(unseen, factor, self)
        with np.errstate(all="ignore"):
            predictor = estimate.predictor(self.design, self.frame, self.matrix)
            finite = np.isfinite(predictor)
            variables = (
                self.design.recipe.factors if finite.all() else self.design.formula.variables
            )
            for variable in variables:
                broken = self._has_no_value(variable) & (flags.worst <= _NO_PREDICTION)
                flags.mark(broken, "outside_domain", variable.label, "inestimable")
            estimate.flag(self, flags)
        response = self.design.formula.response.label
        flags.mark(~finite & flags.usable, "outside_domain", response, "inestimable")
        predictor[~flags.usable] = np.nan
        return predictor

    def _has_no_value(self, variable: Variable) -> Mask:
        if (value := self.values.get(variable.code)) is None:
            value = self.design.value(variable, self.design.evaluator(self.frame, strict=False))
        is_factor = variable.code in self.design.learned.levels
        lacking: Mask = value < 0 if is_factor else ~np.isfinite(np.atleast_2d(value)).all(axis=0)
        return lacking

    def mark_inestimable(self, estimate: Estimate, flags: Flags) -> None:
        linear = estimate.linear
        vectors, bounds = linear.null_space()
        # The bounds are for weighted rows. The constant's size is the root of the mean weight.
        if self.matrix.intercept and not estimate.is_shrunk:
            bounds = bounds / linear.sizes[0]
        elif (name := self.design.recipe.options.weights) and self.frame.size:
            mean_weight = self.mean_weight or self.frame.numbers(name).mean()
            bounds = bounds * np.sqrt(estimate.unit_weight / mean_weight)
        off = np.zeros((len(vectors), self.matrix.size), dtype=bool)
        for tile in self.matrix.tiles(outputs=len(vectors)):
            off[:, tile.rows] = np.abs(tile.times(vectors)) > bounds[:, None]
        off &= flags.usable
        aliased = np.flatnonzero(~linear.kept)
        for j in np.flatnonzero(off.any(axis=1)).tolist():
            flags.mark(off[j], "inestimable", self.design.names[aliased[j]], "inestimable")
