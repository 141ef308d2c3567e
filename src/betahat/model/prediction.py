"""Predictions for new rows: exactly one for each, or the reason why there is none."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from betahat.data.blocks import Block, Column, GapMarks, Kind
from betahat.design.design import Design
from betahat.design.frame import Frame, gaps
from betahat.design.levels import UNSEEN, count_codes
from betahat.design.options import check_level
from betahat.design.screening import positive_weights
from betahat.errors import DataError, Note, require_choice
from betahat.formula import Variable
from betahat.formula.names import match
from betahat.messages import Text, some
from betahat.model.covariance import Covariance, critical_value
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.notes import filled_cells, level_name
from betahat.model.residuals import smearing
from betahat.model.scale import response_scale
from betahat.model.searched import search_notes
from betahat.numerics.arrays import Mask, Values, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.summaries import Range
from betahat.passes.engine import Dataset

INTERVALS = ("prediction", "confidence")
FLAGS = (None, "extrapolation", "inestimable", "unseen_level", "missing")
_EXTRAPOLATION, _INESTIMABLE, _UNSEEN, _MISSING = 1, 2, 3, 4
# Of a block's unseen levels, so that an identifier in the new data makes no endless note.
_LEVELS_COUNTED = 1000


@once
def ranges(model: Model) -> dict[str, Range]:
    """The training range of each column behind a numeric predictor."""
    recipe = model.design.recipe
    names = {name: None for v in recipe.numerics for name in v.expression.columns}
    numeric = [name for name in names if recipe.columns[name].kind is not Kind.TEXT]
    return model.reduce(partial(_ranges, numeric)) if numeric else {}


def _ranges(names: Sequence[str], rows: FittedRows) -> dict[str, Range]:
    return {name: Range.of(rows.frame.numbers(name)) for name in names}


@dataclass(frozen=True, eq=False)
class Predicted:
    """A block's predictions. `causes` counts rows by (what happened, the column or level)."""

    prediction: Vector
    lower: Vector
    upper: Vector
    flags: Values
    """Positions in `FLAGS`."""
    causes: Counter[tuple[str, str]]
    marks: GapMarks


class _Flags:
    """Each row's worst flag so far, and the count of rows by cause."""

    def __init__(self, size: int) -> None:
        self.worst = np.zeros(size, dtype=np.int8)
        self.causes: Counter[tuple[str, str]] = Counter()

    def mark(self, rows: Mask, cause: str, subject: str, flag: int = 0) -> None:
        if count := int(np.count_nonzero(rows)):
            self.causes[cause, subject] += count
            self.worst[rows] = np.maximum(self.worst[rows], flag)


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that predicting needs of a model, without its rows."""

    design: Design
    estimate: Estimate
    covariance: Covariance
    interval: str
    level: float
    mean_weight: float
    ranges: Mapping[str, Range] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, interval: str, level: float, ranges: Mapping[str, Range]) -> Self:
        require_choice("interval", interval, INTERVALS)
        parts = model.design, model.estimate, model.covariance
        return cls(
            *parts, interval, check_level(level), model.tally.weight / model.tally.used, ranges
        )

    def __call__(self, frame: Frame) -> Predicted:
        """`frame` has its gaps still, and may lack the column of weights."""
        design, solution, flags = self.design, self.estimate.linear, _Flags(frame.size)
        for name in design.recipe.predictors:
            if name in design.learned.fills:
                flags.mark(gaps(frame[name]), "imputed", name)
            else:
                flags.mark(gaps(frame[name]), "missing", name, _MISSING)
        frame = Frame(frame.block, frame.offset, frame.rows, design.learned.fills)
        matrix = design.assemble(self._values(frame, flags), frame.size)
        if solution.rank < design.width:
            self._flag_inestimable(matrix, flags)
        usable = flags.worst == 0
        for name, known in self.ranges.items():
            cells = np.asarray(frame.numbers(name), dtype=float)
            outside = (cells < known.low) | (cells > known.high)
            flags.mark(outside & usable, "extrapolation", name, _EXTRAPOLATION)

        prediction = matrix.times(solution.centered, solution.shift) + solution.offset
        prediction[~usable] = np.nan
        variances = self.covariance.row_variances(self.estimate, matrix)
        flags.mark(np.isnan(variances) & usable, "no_interval", "")
        if self.interval == "prediction":
            variances += self.estimate.dispersion / self._weights(frame, usable, flags)
        margin = critical_value(self.covariance.df, self.level) * np.sqrt(np.maximum(variances, 0))
        lower, upper = prediction - margin, prediction + margin
        return Predicted(prediction, lower, upper, flags.worst, flags.causes, frame.block.marks)

    def _values(self, frame: Frame, flags: _Flags) -> dict[str, Values]:
        """The variables' values, with 0 in the flagged rows that have none."""
        design = self.design
        with np.errstate(all="ignore"):
            values = design.values(frame, strict=False)
        for variable in design.formula.variables:
            value = values[variable.code]
            if design.levels(variable) is None:
                broken = ~np.isfinite(np.atleast_2d(value)).all(axis=0)
            else:
                broken = value < 0
                self._flag_unseen(variable, frame, value == UNSEEN, flags)
            if broken.any():
                unexplained = broken & (flags.worst < _UNSEEN)
                flags.mark(unexplained, "outside_domain", variable.label, _INESTIMABLE)
                values[variable.code] = np.where(broken, 0, value)
        return values

    def _flag_unseen(self, variable: Variable, frame: Frame, unseen: Mask, flags: _Flags) -> None:
        if not unseen.any():
            return
        flags.worst[unseen] = np.maximum(flags.worst[unseen], _UNSEEN)
        cells = self.design.evaluator(frame, strict=False).codes(variable.expression)[unseen]
        counts = count_codes(cells)
        for code in np.flatnonzero(counts)[:_LEVELS_COUNTED].tolist():
            level = level_name(variable.expression, cells.labels[code])
            flags.causes["unseen_level", level] += int(counts[code])

    def _flag_inestimable(self, matrix: BlockMatrix, flags: _Flags) -> None:
        vectors, bounds = self.estimate.linear.null_space()
        off = np.zeros((len(vectors), matrix.size), dtype=bool)
        for tile in matrix.tiles(outputs=len(vectors)):
            off[:, tile.rows] = np.abs(tile.times(vectors)) > bounds[:, None]
        aliased = np.flatnonzero(~self.estimate.linear.kept)
        for column, rows in zip(aliased, off & (flags.worst == 0), strict=True):
            flags.mark(rows, "inestimable", self.design.names[column], _INESTIMABLE)

    def _weights(self, frame: Frame, usable: Mask, flags: _Flags) -> Vector | float:
        name = self.design.recipe.options.weights
        if name is None:
            return 1.0
        weights = np.full(frame.size, np.nan)
        if name in frame.block.cells:
            weights[:] = frame.numbers(name)
            positive_weights(frame, name)
        flags.mark(np.isnan(weights) & usable, "mean_weight", name)
        flags.mark((weights == 0) & usable, "zero_weight", name)
        return np.where(np.isnan(weights), self.mean_weight, np.where(weights > 0, weights, np.nan))


class Predictions:
    """The predictions for a data set, made block by block as they are read."""

    def __init__(self, model: Model, data: Dataset, interval: str, level: float) -> None:
        self.model, self.data = model, data
        self.predictor = Predictor.of(model, interval, level, ranges(model))
        self.causes: Counter[tuple[str, str]] = Counter()
        self.marks: GapMarks = Counter()
        self.name_notes: list[Note] = []
        self.columns = self._find_columns()

    def blocks(self) -> Iterator[dict[str, Any]]:
        """Columns of results. A logged or rooted response also has them in its own units."""
        scale = response_scale(self.model.formula)
        renamed = {name: column.name for name, column in self.columns.items()}
        work = partial(_predict_block, self.predictor, renamed)
        self.causes, self.marks = Counter(), Counter()
        for found in self.data.map(list(self.columns.values()), work):
            self.causes += found.causes
            self.marks += found.marks
            columns: dict[str, Any] = {
                "prediction": found.prediction,
                "lower": found.lower,
                "upper": found.upper,
                "flag": pl.Series("flag", FLAGS).gather(found.flags),
            }
            if scale:
                factors = smearing(self.model)
                ends: Any = scale.invert
                if self.predictor.interval == "confidence":
                    ends = partial(scale.mean, smearing=factors)
                columns["original_prediction"] = scale.mean(found.prediction, factors)
                columns["original_lower"], columns["original_upper"] = map(
                    ends, (found.lower, found.upper)
                )
            yield columns

    def collect(self) -> dict[str, Any]:
        """All of `blocks` as one set of columns."""
        blocks = list(self.blocks())
        if not blocks:
            empty = np.zeros(0)
            return {
                "prediction": empty,
                "lower": empty,
                "upper": empty,
                "flag": pl.Series(dtype=pl.String),
            }
        columns = {name: [block[name] for block in blocks] for name in blocks[0]}
        return {k: pl.concat(v) if k == "flag" else np.concatenate(v) for k, v in columns.items()}

    def notes(self) -> list[Note]:
        """Complete once `blocks` has run to its end."""
        read = self.data.source.notes(list(self.columns.values()), self.marks)
        carried = [note for note in self.model.notes if note.code == "misread"]
        carried += search_notes(self.model.options, in_full=False)
        return [*read, *self.name_notes, *cause_notes(self.causes, self.model.design), *carried]

    def _find_columns(self) -> dict[str, Column]:
        """The new data's column for each of the model's, read by the kind that was learned."""
        recipe, source = self.model.design.recipe, self.data.source
        names, found = dict.fromkeys(source.names), {}
        weights = recipe.options.weights if self.predictor.interval == "prediction" else None
        for name in (*recipe.predictors, *([] if weights is None else [weights])):
            theirs, notes = match(name, names)
            if theirs is not None and (theirs == name or theirs not in recipe.columns):
                found[name] = replace(recipe.columns[name], name=theirs)
                self.name_notes += notes
        if absent := [name for name in recipe.predictors if name not in found]:
            values = {
                "count": len(absent),
                "absent": some(absent),
                "columns": some(source.names, 20),
            }
            raise DataError(Text("predict.absent_columns", **values))
        texts = [column.name for column in found.values() if column.kind is Kind.TEXT]
        source.expect([column.name for column in found.values()], texts)
        return found


def _predict_block(
    predictor: Predictor, renamed: Mapping[str, str], block: Block, offset: int
) -> Predicted:
    cells = {ours: block.cells[theirs] for ours, theirs in renamed.items()}
    return predictor(Frame(replace(block, cells=cells), offset))


def cause_notes(causes: Counter[tuple[str, str]], design: Design) -> list[Note]:
    def counted(cause: str) -> Counter[str]:
        return Counter({subject: n for (kind, subject), n in causes.items() if kind == cause})

    def listed(cause: str) -> Any:
        counts = counted(cause).most_common()
        return some([Text("predict.rows_of", subject=s, count=n) for s, n in counts], 30)

    notes = {
        "missing": Note("missing", Text("predict.missing", causes=listed("missing"))),
        "unseen_level": Note("unseen_level", Text("predict.unseen", causes=listed("unseen_level"))),
        "inestimable": Note(
            "inestimable", Text("predict.inestimable", causes=listed("inestimable"))
        ),
        "outside_domain": Note(
            "outside_domain", Text("predict.domain", causes=listed("outside_domain"))
        ),
        "extrapolation": Note(
            "extrapolation", Text("predict.beyond", causes=listed("extrapolation"))
        ),
        "imputed": Note(
            "imputed", Text("predict.imputed", causes=filled_cells(counted("imputed"), design))
        ),
        "mean_weight": Note(
            "mean_weight", Text("predict.mean_weight", causes=listed("mean_weight"))
        ),
        "zero_weight": Note(
            "zero_weights", Text("predict.zero_weight", causes=listed("zero_weight"))
        ),
        "no_interval": Note(
            "leverage_one", Text("predict.no_interval", count=counted("no_interval").total())
        ),
    }
    return [
        Note(note.code, note.text, tuple(filter(None, counted(cause))))
        for cause, note in notes.items()
        if counted(cause)
    ]
