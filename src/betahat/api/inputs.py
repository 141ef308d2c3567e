"""The options that all public functions share, and the step from them to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from betahat.data import Reading, is_partitioned, open_source, open_spread
from betahat.design.options import COVARIANCES, Options
from betahat.design.recipe import Recipe, bind
from betahat.errors import OptionError, require_choice
from betahat.estimators import choose
from betahat.messages import Text
from betahat.passes.engine import Dataset, LocalEngine
from betahat.passes.rows import Rows
from betahat.results.origin import Origin

ENGINES = ("local", "dask")


class DataOptions(TypedDict, total=False):
    """How the data is read (docs/files.md), and by whom (docs/large-data.md)."""

    encoding: str | None
    separator: str | None
    decimal: str | None
    sheet: str | int | None
    case: str | None
    na: str | Sequence[str] | None
    dates: str | None
    codes: str | Sequence[str] | None
    engine: str
    scheduler: Any


class FitOptions(DataOptions, total=False):
    """See `ols`."""

    weights: Any
    vcov: str
    lags: int | None
    cluster: Any
    missing: str
    standardize: bool
    level: float
    where: str | None
    searched: Mapping[str, str] | None


_FIT_DEFAULTS = {field.name: field.default for field in fields(Options)}
_READING = tuple(field.name for field in fields(Reading))
_DEFAULTS = {**_FIT_DEFAULTS, **dict.fromkeys(_READING), "engine": "local", "scheduler": None}


@dataclass(frozen=True, eq=False)
class Job:
    data: Dataset
    options: Options
    origin: Origin

    def bind(self, formula: str, complete: Sequence[str] = ()) -> Recipe:
        estimator = choose(str(formula), self.origin.options)
        return bind(formula, self.data.source, self.options, estimator, complete)

    def rows(self, formula: str, complete: Sequence[str] = ()) -> Rows:
        return Rows.of(self.data, self.bind(formula, complete))


def prepare(
    command: str, formulas: Sequence[str], data: Any, options: Mapping[str, Any], **own: Any
) -> Job:
    """`own` holds the options of this command alone, for the record of its origin."""
    given = chosen(options)
    fitting = Options(**{name: value for name, value in given.items() if name in _FIT_DEFAULTS})
    dataset = open_data(data, given)
    given = {k: v for k, v in {**given, **own}.items() if v is not None and k != "scheduler"}
    source = dataset.source
    return Job(dataset, fitting, Origin(command, tuple(formulas), source.name, source.paths, given))


def chosen(options: Mapping[str, Any], allowed: Mapping[str, Any] = _DEFAULTS) -> dict[str, Any]:
    """The options that differ from their defaults. An unknown one is refused."""
    if options.get("engine") == "local" and options.get("scheduler") is not None:
        raise OptionError(Text("cluster.local_with_scheduler"))
    given = {}
    for name, value in options.items():
        if name not in allowed:
            raise OptionError(Text("fitting.unknown_option", name=name, options=list(allowed)))
        if name == "vcov":
            value = next((c for c in COVARIANCES if c.lower() == str(value).lower()), value)
        is_default = isinstance(value, str | float | bool) and value == _DEFAULTS[name]
        if not (value is None or is_default or (name in ("na", "codes") and value in ([], ()))):
            given[name] = value
    return given


def data_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """`chosen`, for a function that fits nothing."""
    return chosen(options, DataOptions.__annotations__)


def reading_of(options: Mapping[str, Any]) -> Reading:
    return Reading(**{name: value for name, value in options.items() if name in _READING})


def open_data(data: Any, options: Mapping[str, Any]) -> Dataset:
    """A scheduler or a Dask table asks for Dask as plainly as the engine's name does."""
    engine, scheduler = options.get("engine", "local"), options.get("scheduler")
    require_choice("engine", engine, ENGINES)
    reading = reading_of(options)
    if engine == "local" and scheduler is None and not is_partitioned(data):
        return Dataset(open_source(data, reading), LocalEngine())
    from betahat.passes.cluster import ClusterEngine

    cluster = ClusterEngine(scheduler)
    return Dataset(open_spread(data, reading, cluster), cluster)
