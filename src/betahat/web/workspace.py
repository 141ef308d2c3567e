"""The stored data sets as the library sees them, with what was last worked out from each."""

import gc
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, TypeVar

import betahat as bh
from betahat.api.overview import FileSource, Source, open_upload, with_columns
from betahat.errors import DataError
from betahat.messages import Text
from betahat.results.fit import Fit
from betahat.web.recent import Recent
from betahat.web.schemas import ModelRequest, ReadingOptions
from betahat.web.store import Store, Upload

T = TypeVar("T")

_SOURCES, _CELLS = 12, 60_000_000
_RESULTS, _NUMBERS = 48, 20_000_000


@dataclass(frozen=True, eq=False)
class Opened:
    """A data set read in one way, which `dataset.reading` states."""

    dataset: Upload
    file: FileSource
    source: Source
    """The file with its derived columns."""
    results: Recent[Any] = field(repr=False)

    @property
    def sheet(self) -> str | None:
        return self.file.how_read().get("sheet")

    def remember(self, key: Any, make: Callable[[], T]) -> T:
        result: T = self.results.get(json.dumps(key, sort_keys=True), make)
        return result

    def call(self, function: Callable[..., T], *first: Any, **options: Any) -> T:
        """A library function of this data. It is told the reading, for its report to repeat."""
        given = {**options, **self.dataset.reading}
        key = [function.__name__, first, given]
        return self.remember(key, lambda: function(*first, self.source, **given))

    def fit(self, model: ModelRequest) -> Fit:
        searched = {"method": "unknown"} if model.selected else None
        return self.call(bh.fit, model.formula, **{"searched": searched, **model.fitting()})

    def of_fit(self, method: Callable[..., T], request: ModelRequest) -> T:
        """A method of the fit, given the fields that the request adds to a model."""
        key = [method.__name__, request.model_dump()]
        return self.remember(key, lambda: method(self.fit(request), **request.own()))


class Workspace:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._opened: Recent[Opened] = Recent(
            _SOURCES, _CELLS, lambda opened: opened.dataset.rows * opened.dataset.columns
        )

    def add(self, name: str, content: BinaryIO, reading: ReadingOptions) -> Upload:
        """Keep an upload, once it has been read to its end."""
        with self.store.receiving(name, content) as received:
            dataset = self._open(replace(received, reading=reading.reading())).dataset
            self.store.keep(dataset)
        return dataset

    def open(self, dataset_id: str, reading: ReadingOptions | None = None) -> Opened:
        """The options of `reading` go over the stored ones, for this request only."""
        dataset = self.store.dataset(dataset_id)
        given = reading.reading() if reading else {}
        return self._open(replace(dataset, reading=dataset.reading | given))

    def read_as(self, dataset_id: str, reading: ReadingOptions) -> Opened:
        """The options of `reading` take the place of the stored ones."""
        return self._open(replace(self.store.dataset(dataset_id), reading=reading.reading()))

    def delete(self, dataset_id: str) -> None:
        self.store.delete(dataset_id)
        self._opened.forget(dataset_id)
        # A source may hold a temporary file without a name, which lasts as long as it does.
        gc.collect()

    def _open(self, dataset: Upload) -> Opened:
        key = dataset.id + json.dumps(dataset.reading, sort_keys=True)
        return self._opened.get(key, lambda: self._read(dataset))

    def _read(self, dataset: Upload) -> Opened:
        if "derive" in dataset.reading:
            reading = {name: value for name, value in dataset.reading.items() if name != "derive"}
            plain = self._open(replace(dataset, reading=reading))
            source = with_columns(plain.file, dataset.reading)
            derived = replace(plain.dataset, reading=dataset.reading)
            return Opened(derived, plain.file, source, _results(derived.rows))
        file = open_upload(self.store.original(dataset), dataset.reading, dataset.name)
        file.expect(file.names)
        rows = sum(block.size for part in file.parts([]) for block in part.blocks())
        if not rows:
            raise DataError(Text("fitting.no_rows"))
        counted = replace(dataset, rows=rows, columns=next(file.originals()).width)
        return Opened(counted, file, file, _results(rows))


def _results(rows: int) -> Recent[Any]:
    def numbers(result: Any) -> int:
        return rows + (4 * result.model.design.width**2 if isinstance(result, Fit) else 0)

    return Recent(_RESULTS, _NUMBERS, numbers)
