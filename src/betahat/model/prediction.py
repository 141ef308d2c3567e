"""Predictions for new rows: exactly one for each, or the reason why there is none."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from betahat.data.blocks import Block, Codes, Column, GapMarks, Kind
from betahat.design.design import Design
from betahat.design.evaluation import Evaluator
from betahat.design.frame import Frame, gaps
from betahat.design.options import check_level
from betahat.design.recipe import Recipe
from betahat.design.screening import positive_weights
from betahat.errors import DataError, Note, require_choice
from betahat.formula.names import match
from betahat.messages import Text, some
from betahat.model.covariance import Covariance, critical_value
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.new_rows import FLAGS, Causes, Flags, NewRows
from betahat.model.notes import filled_cells
from betahat.model.residuals import smearing
from betahat.model.scale import response_scale
from betahat.model.searched import search_notes
from betahat.numerics.arrays import Mask, Values, Vector
from betahat.numerics.summaries import Range
from betahat.passes.engine import Dataset

INTERVALS = ("prediction", "confidence")
NUMBERS = ("prediction", "lower", "upper")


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
    """A block's predictions."""

    prediction: Vector
    lower: Vector
    upper: Vector
    flags: Values
    """Positions in `FLAGS`."""
    causes: Causes
    marks: GapMarks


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
        interval = interval if model.estimate.has_prediction_interval else "confidence"
        parts = model.design, model.estimate, model.covariance
        return cls(
            *parts, interval, check_level(level), model.tally.weight / model.tally.used, ranges
        )

    def __call__(self, frame: Frame) -> Predicted:
        """`frame` has its gaps still, and may lack the column of weights."""
        design, estimate, flags = self.design, self.estimate, Flags(frame.size)
        for name in design.recipe.predictors:
            if name in design.learned.fills:
                flags.mark(gaps(frame[name]), "imputed", name)
            else:
                flags.mark(gaps(frame[name]), "missing", name, "missing")
        rows = NewRows(design, frame)
        predictor, usable = rows.predictor(estimate, flags), flags.usable
        for name, known in self.ranges.items():
            cells = np.asarray(rows.frame.numbers(name), dtype=float)
            outside = (cells < known.low) | (cells > known.high)
            flags.mark(outside & usable, "extrapolation", name, "extrapolation")
        if (where := design.recipe.options.where) is not None:
            outside = _fails_filter(design.recipe, frame)
            flags.mark(outside & usable, "outside_filter", where, "outside_filter")

        with np.errstate(all="ignore"):
            variances = self.covariance.row_variances(estimate, rows.matrix)
        if estimate.absorbed_parameters:
            variances[:] = np.nan
            flags.mark(usable, "absorbed", "")
        elif self.covariance.meat is not None:
            flags.mark(np.isnan(variances) & usable, "no_interval", "")
        df, link = self.covariance.df, estimate.link
        if self.interval == "prediction":
            weights = self._weights(frame, usable, flags)
            lower, upper = estimate.prediction_limits(predictor, variances, weights, df, self.level)
        else:
            margin = critical_value(df, self.level) * np.sqrt(np.maximum(variances, 0))
            ends = link.mean(predictor - margin), link.mean(predictor + margin)
            lower, upper = np.minimum(*ends), np.maximum(*ends)
        marks = frame.block.marks
        return Predicted(link.mean(predictor), lower, upper, flags.worst, flags.causes, marks)

    def _weights(self, frame: Frame, usable: Mask, flags: Flags) -> Vector | float:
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
        self.causes: Causes = Counter()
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
            return {**dict.fromkeys(NUMBERS, np.zeros(0)), "flag": pl.Series(dtype=pl.String)}
        columns = {name: [block[name] for block in blocks] for name in blocks[0]}
        return {k: pl.concat(v) if k == "flag" else np.concatenate(v) for k, v in columns.items()}

    def in_data_units(self, columns: dict[str, Any]) -> dict[str, Any]:
        """As files and printed tables have them: any other scale comes last, under its name."""
        scale = response_scale(self.model.formula)
        if scale is None or "original_prediction" not in columns:
            return columns
        own = {name: columns[f"original_{name}"] for name in NUMBERS}
        scaled = {f"{scale.function}_{name}": columns[name] for name in NUMBERS}
        return {**own, "flag": columns["flag"], **scaled}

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
        # A new row's response is unknown, whatever stands in its column.
        response = recipe.formula.response.expression.columns
        filtered = [
            n for n in (recipe.condition.columns if recipe.condition else ()) if n not in response
        ]
        for name in dict.fromkeys([*recipe.predictors, *filtered, *([weights] if weights else [])]):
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


def _fails_filter(recipe: Recipe, frame: Frame) -> Mask:
    """The rows that are known to fail it. A column that the new rows lack counts as gaps."""
    assert recipe.condition is not None
    cells = dict(frame.block.cells)
    for name in set(recipe.condition.columns) - cells.keys():
        is_text = recipe.columns[name].kind is Kind.TEXT
        cells[name] = Codes(np.full(frame.size, -1), []) if is_text else np.full(frame.size, np.nan)
    evaluator = Evaluator(Frame.of(cells, frame.size), recipe.columns, strict=False)
    fails: Mask = np.broadcast_to(evaluator.value(recipe.condition) == 0, frame.size)
    return fails


def _predict_block(
    predictor: Predictor, renamed: Mapping[str, str], block: Block, offset: int
) -> Predicted:
    cells = {ours: block.cells[theirs] for ours, theirs in renamed.items()}
    return predictor(Frame(replace(block, cells=cells), offset))


# For each cause, in the order of the notes: the note's code, and its entry in the catalogue.
_NOTES = {
    "missing": ("missing", "missing"),
    "unseen_level": ("unseen_level", "unseen"),
    "inestimable": ("inestimable", "inestimable"),
    "unconnected": ("inestimable", "unconnected"),
    "outside_domain": ("outside_domain", "domain"),
    "extrapolation": ("extrapolation", "beyond"),
    "outside_filter": ("outside_filter", "outside_filter"),
    "imputed": ("imputed", "imputed"),
    "mean_weight": ("mean_weight", "mean_weight"),
    "zero_weight": ("zero_weights", "zero_weight"),
    "no_interval": ("leverage_one", "no_interval"),
    "absorbed": ("no_interval", "absorbed"),
}


def cause_notes(causes: Causes, design: Design) -> Iterator[Note]:
    for cause, (code, key) in _NOTES.items():
        counts = Counter({subject: n for (kind, subject), n in causes.items() if kind == cause})
        if counts:
            each = [Text("predict.rows_of", subject=s, count=n) for s, n in counts.most_common()]
            listed = filled_cells(counts, design) if cause == "imputed" else some(each, 30)
            text = Text(f"predict.{key}", causes=listed, count=counts.total())
            yield Note(code, text, tuple(filter(None, counts)))
