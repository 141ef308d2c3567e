"""A fit's predictions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.data.memory.arrays import copy_arrays
from betahat.data.memory.source import MemorySource
from betahat.errors import Note, OptionError
from betahat.formula import find_column
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.model.prediction import NUMBERS, Predictions
from betahat.model.scale import measured, response_scale
from betahat.model.strict_json import records
from betahat.output import PathLike
from betahat.passes.opening import open_new_rows
from betahat.results.base import HasModel, Result
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Document


class Forecast(Result):
    """Predictions with their notes. A file is read only when they are looked at or written."""

    def __init__(self, predictions: Predictions, origin: Origin) -> None:
        self.predictions = predictions
        self.origin = origin

    @cached_property
    def columns(self) -> dict[str, Any]:
        return self.predictions.collect()

    @property
    def table(self) -> Any:
        """A row for each row of the new data, in its dataframe library."""
        rows = np.arange(len(self.columns["prediction"]))
        return self.predictions.data.source.table(self.columns, rows)

    @property
    def notes(self) -> Sequence[Note]:
        self.columns  # noqa: B018
        return self.predictions.notes()

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {"predictions": records(self.columns)}

    def document(self) -> "Document":
        from betahat.results.reports.predictions import predictions_document

        return predictions_document(self.predictions, self.columns, self.notes)

    def _printed(self) -> "Document":
        from betahat.results.reports.predictions import predictions_document

        return predictions_document(self.predictions, self.columns, self.notes, abridged=True)

    def write(self, path: PathLike, columns: str | Sequence[str] = ()) -> "Written":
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
        return Written(str(path), sum(sizes), [*predictions.notes(), *notes], self.origin)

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


class Written(Result):
    """The record of a table that went to a file."""

    def __init__(self, path: str, rows: int, notes: Sequence[Note], origin: Origin) -> None:
        self.path, self.rows, self._notes, self.origin = path, rows, notes, origin

    @property
    def notes(self) -> Sequence[Note]:
        return self._notes

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {"output": self.path, "rows": self.rows}

    def document(self) -> "Document":
        from betahat.tables import Document, Notes, Paragraph

        sentence = Text("predict.written", count=self.rows, path=self.path)
        return Document(None, [Paragraph(sentence), Notes(self.notes)])


class PredictionMethods(HasModel):
    def predict(
        self,
        data: Any,
        interval: str = "prediction",
        level: float | None = None,
        **options: Any,
    ) -> Any:
        """`prediction`, `lower`, `upper` and `flag` for each row of `data`, in its order.

        `interval` is `prediction` for a new row or `confidence` for the mean. `forecast` gives the
        same with the notes that explain the flags.
        """
        return self._forecast(data, interval, level, options).table

    def forecast(
        self,
        data: Any,
        interval: str = "prediction",
        level: float | None = None,
        **options: Any,
    ) -> Forecast:
        """Predictions as a result that can be printed, exported, or written beside the data."""
        # The caller may write to an array again before the predictions are looked at.
        forecast = self._forecast(copy_arrays(data), interval, level, options)
        if isinstance(forecast.predictions.data.source.innermost, MemorySource):
            forecast.columns  # noqa: B018
        return forecast

    def _forecast(
        self, data: Any, interval: str, level: float | None, options: Mapping[str, Any]
    ) -> Forecast:
        dataset = open_new_rows(data, self.model.design.recipe, self.origin.options, options)
        origin = self.origin.forecast(dataset.source, interval=interval, level=level, **options)
        level = self.model.options.level if level is None else level
        return Forecast(Predictions(self.model, dataset, interval, level), origin)
