"""A fit's predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from betahat.commands import ForecastOptions
from betahat.data.blocks import Kind
from betahat.data.cells.series import spelling
from betahat.data.memory.arrays import copy_arrays
from betahat.data.memory.source import MemorySource
from betahat.errors import Note, OptionError
from betahat.formula import find_column
from betahat.keywords import ReadingKeywords
from betahat.lazy import cached_property
from betahat.messages import Language, Mention, Text, some
from betahat.model.calendar import calendar
from betahat.model.horizon import time_of
from betahat.model.model import Model
from betahat.model.prediction import NUMBERS, Predictions
from betahat.model.predictor import Predictor
from betahat.model.scale import measured, response_scale
from betahat.model.strict_json import records
from betahat.output import PathLike
from betahat.passes.opening import open_new_rows
from betahat.results.base import HasModel, PlottedResult, Written
from betahat.results.origin import Origin
from betahat.results.spread import error_spread

if TYPE_CHECKING:
    from betahat.plots import Figure
    from betahat.results.reports.look import Look
    from betahat.tables import Document

# A report of so few rows also shows their values, which no file may hold.
_FEW_ROWS = 6


class Forecast(PlottedResult):
    """Predictions with their notes. A file is read only when they are looked at or written."""

    def __init__(self, predictions: Predictions, origin: Origin, dates: Any = None) -> None:
        """`dates` are those of the rows that a horizon made."""
        self.predictions, self.origin, self.dates = predictions, origin, dates

    @cached_property
    def columns(self) -> dict[str, Any]:
        return self.predictions.collect()

    @property
    def table(self) -> Any:
        """A row for each row of the new data, in its dataframe library."""
        if self.dates is not None:
            known = self.predictions.model.rows or self.predictions.data
            return known.source.table(self._beside_dates(self.dates))
        rows = np.arange(len(self.columns["prediction"]))
        return self.predictions.data.source.table(self.columns, rows)

    @property
    def notes(self) -> Sequence[Note]:
        self.columns  # noqa: B018
        return self.predictions.notes()

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {"predictions": records(self._beside_dates(self._spelled_dates))}

    def figure(self) -> "Figure":
        """The history and the forecast as data, which `betahat.plots` renders."""
        from betahat.results.figures.forecast import forecast_figure

        if self.dates is None:
            raise OptionError(Text("predict.plot_needs_horizon"))
        return forecast_figure(self.predictions, self._days, self.columns)

    def document(self, *, abridged: bool = False) -> "Document":
        from betahat.results.reports.predictions import predictions_document
        from betahat.tables import Picture

        parts = self.predictions, self.columns, self.notes, self._spelled_dates
        document = predictions_document(*parts, abridged=abridged)
        if self.dates is None:
            return document
        picture = Picture(lambda: replace(self.figure(), title=""), Text("predict.plot"))
        return replace(document, blocks=[picture, *document.blocks])

    def report_document(self, look: "Look") -> "Document":
        from betahat.results.reports.predictions import values_table
        from betahat.results.reports.summary import titled

        is_few = self.dates is None and 0 < len(self.columns["prediction"]) <= _FEW_ROWS
        values = [values_table(self.predictions)] if is_few and self.predictions.columns else []
        blocks = [*values, *self.document().blocks]
        return replace(titled(self.predictions.model, [], []), blocks=blocks)

    def _printed(self) -> "Document":
        return self.document(abridged=True)

    @property
    def _days(self) -> Any:
        if self.dates.dtype.kind != "M":
            return self.dates.astype(float)
        return (self.dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")

    @property
    def _spelled_dates(self) -> Any:
        if self.dates is None or self.dates.dtype.kind != "M":
            return self.dates
        return np.array([spelling(d, Kind.DATE) for d in self._days])

    def _beside_dates(self, dates: Any) -> dict[str, Any]:
        time = str(self.predictions.predictor.time)
        return self.columns if dates is None else {time: dates, **self.columns}

    def write(self, path: PathLike, columns: str | Sequence[str] = ()) -> Written:
        """Write the new data's columns with the predictions beside them, in the data's units.

        columns: the only ones to write, such as `id,count`. The response's name stands for
        `prediction`, unless that is chosen too.
        """
        from betahat.data.write.writing import check_table_output, write_beside

        check_table_output(path, self.origin.paths)
        predictions, sizes = self.predictions, []
        order, results = self._chosen([columns] if isinstance(columns, str) else columns)

        def blocks() -> Iterator[dict[str, Any]]:
            for block in [self.columns] if "columns" in vars(self) else predictions.blocks():
                sizes.append(len(block["prediction"]))
                found = predictions.in_data_units(block)
                yield {name: found[key] for name, key in results.items()} if order else found

        notes = write_beside(predictions.data.source, blocks(), path, order)
        notes, rows = [*predictions.notes(), *notes], sum(sizes)
        sentence = Text("predict.written", count=rows, path=str(path))
        return Written(str(path), sentence, notes, self.origin, rows=rows)

    def _chosen(self, typed: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """The headings that were asked for, and the result that stands under each that has one."""
        formula, given = self.predictions.model.formula, self.predictions.data.source.names
        scale, response = response_scale(formula), measured(formula)
        scaled = [f"{scale.function}_{name}" for name in NUMBERS] if scale else []
        results = {name: name for name in (*NUMBERS, "flag", *scaled)}
        known = dict.fromkeys([*given, response, *results])
        parts = (part for text in typed for part in ([text] if text in known else text.split(",")))
        order = list(dict.fromkeys(find_column(part, known)[0] for part in parts))
        if "prediction" not in order or response not in given:
            results[response] = "prediction"
        results = {name: results[name] for name in order if name in results}
        if order and not results:
            raise OptionError(Text("predict.no_result_chosen", response=response))
        return order, results


class PredictionMethods(HasModel):
    def predict(
        self,
        data: Any = None,
        interval: str = "prediction",
        level: float | None = None,
        *,
        horizon: int | None = None,
        **options: Unpack[ReadingKeywords],
    ) -> Any:
        """`prediction`, `lower`, `upper` and `flag` for each row of `data`, in its order.

        interval: `prediction` for a new row, with a width that follows the row where the variance
            is unequal; `classical` for the textbook interval; `confidence` for the mean.
        horizon: in place of `data`, so many further periods, for a model that needs only a date.

        `forecast` gives the same with the notes that explain the flags.
        """
        return self._forecast(data, interval, level, {"horizon": horizon, **options}).table

    def forecast(
        self,
        data: Any = None,
        interval: str = "prediction",
        level: float | None = None,
        *,
        horizon: int | None = None,
        **options: Unpack[ReadingKeywords],
    ) -> Forecast:
        """Predictions as a result that can be printed, exported, or written beside the data."""
        # The caller may write to an array again before the predictions are looked at.
        forecast = self._forecast(
            copy_arrays(data), interval, level, {"horizon": horizon, **options}
        )
        if isinstance(forecast.predictions.data.source.innermost, MemorySource):
            forecast.columns  # noqa: B018
        return forecast

    def _forecast(
        self, data: Any, interval: str, level: float | None, options: Mapping[str, Any]
    ) -> Forecast:
        model, dates, options = self.model, None, dict(options)
        asked = ForecastOptions(interval, level, options.pop("horizon"))
        if (data is None) == (asked.horizon is None):
            raise OptionError(Text("predict.rows_or_horizon"))
        if asked.horizon is not None:
            time, dates = _future(model, asked.horizon)
            data = pl.DataFrame({time: dates})
        dataset = open_new_rows(data, model.design.recipe, self.origin.options, options)
        origin = self.origin.forecast(dataset.source, **vars(asked), **options)
        level = model.options.level if asked.level is None else asked.level
        predictor = Predictor.of(model, asked.interval, level)
        if predictor.interval == "prediction" or (predictor.smearing and interval != "classical"):
            predictor = replace(predictor, spread=error_spread(model))
        return Forecast(Predictions(model, dataset, predictor), origin, dates)


def _future(model: Model, horizon: int) -> tuple[str, Any]:
    """The model's column of dates, and its next values."""
    recipe = model.design.recipe
    if (time := time_of(recipe)) is None:
        raise OptionError(Text("predict.horizon_needs_date"), "horizon")
    if others := [name for name in recipe.predictors if name != time]:
        raise OptionError(Text("predict.horizon_needs_rows", columns=some(others)), "horizon")
    if (known := calendar(model)) is None:
        raise OptionError(Text("predict.horizon_needs_refit"), "horizon")
    if known.unit == "digits":
        read_as = Mention("read_as", f"{time}=date")
        raise OptionError(Text("predict.horizon_in_digits", column=time, fix=read_as), "horizon")
    dates = known.following(horizon)
    if dates.dtype.kind == "M" and dates[-1] >= np.datetime64("10000-01-01"):
        raise OptionError(Text("predict.horizon_too_far"), "horizon")
    return time, dates
