"""Predictions for new rows: exactly one for each, or the reason why there is none."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from betahat.data.blocks import Block, Column, GapMarks, Kind
from betahat.data.cells.series import spelling
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import DataError, Note
from betahat.formula.names import match
from betahat.messages import Text, some
from betahat.model.horizon import forecast_errors
from betahat.model.model import Model
from betahat.model.new_rows import FLAGS, Causes
from betahat.model.notes import filled_cells
from betahat.model.predictor import Predicted, Predictor
from betahat.model.scale import response_scale
from betahat.model.searched import search_notes
from betahat.model.spread import spread_note
from betahat.passes.engine import Dataset

NUMBERS = ("prediction", "lower", "upper")


class Predictions:
    """The predictions for a data set, made block by block as they are read."""

    def __init__(self, model: Model, data: Dataset, predictor: Predictor) -> None:
        self.model, self.data, self.predictor = model, data, predictor
        self.causes: Causes = Counter()
        self.marks: GapMarks = Counter()
        self.name_notes: list[Note] = []
        self.columns = self._find_columns()
        if predictor.interval == "prediction" and self._reaches_ahead():
            self.predictor = replace(predictor, forecast_errors=forecast_errors(model))

    def blocks(self) -> Iterator[dict[str, Any]]:
        """Columns of results. A logged or rooted response also has them in its own units."""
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
            columns.update(zip((f"original_{n}" for n in NUMBERS), found.original, strict=False))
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
        carried += search_notes(self.model.options, self.model.estimate, in_full=False)
        caused = cause_notes(self.causes, self.model.design)
        return [*read, *self.name_notes, *caused, *self._interval_notes(), *carried]

    def _interval_notes(self) -> Iterator[Note]:
        predictor = self.predictor
        if predictor.spread and predictor.spread.terms and predictor.interval == "prediction":
            yield spread_note(predictor.spread.terms)
        if terms := predictor.unequal_along:
            yield Note("unreliable_errors", Text("predict.mean_errors", terms=list(terms)), terms)
        if (time := predictor.time) and self.causes["forecast", time]:
            text = Text(
                "predict.forecast", last=spelling(predictor.last_date, self.columns[time].kind)
            )
            if errors := predictor.forecast_errors:
                text = Text("predict.forecast_tried", ahead=text, count=errors.forecasts)
            elif predictor.interval != "confidence":
                text = Text("predict.forecast_untried", ahead=text)
            yield Note("forecast", text, (time,))

    def _reaches_ahead(self) -> bool:
        """Whether any new row is later than the training rows, which refits are then worth."""
        if (time := self.predictor.time) is None:
            return False
        column = self.columns[time]
        work = partial(_has_later, column.name, self.predictor.last_date)
        return any([*self.data.map([column], work)])

    def _find_columns(self) -> dict[str, Column]:
        """The new data's column for each of the model's, read by the kind that was learned."""
        recipe, source = self.model.design.recipe, self.data.source
        names, found = dict.fromkeys(source.names), {}
        is_weighed = self.predictor.interval != "confidence" or self.predictor.smearing
        weights = recipe.options.weights if is_weighed else None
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


def _has_later(name: str, date: float, block: Block, offset: int) -> bool:
    return bool((Frame(block).numbers(name) > date).any())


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
    "below_zero": ("below_zero", "below_zero"),
    "outside_filter": ("outside_filter", "outside_filter"),
    "new_group": ("new_group", "new_group"),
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
