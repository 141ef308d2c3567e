"""The options that all public functions share, and the step from them to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from betahat.commands import FITTING, READING, EngineOptions, declared
from betahat.data import Reading, is_partitioned, open_source, open_spread
from betahat.design.options import Options
from betahat.design.recipe import Recipe, bind
from betahat.errors import OptionError
from betahat.estimators import choose
from betahat.messages import Text
from betahat.options import changed, given_among
from betahat.passes.engine import Dataset, LocalEngine
from betahat.passes.rows import Rows
from betahat.results.origin import Origin

DATA_OPTIONS = declared(*READING)
FIT_OPTIONS = declared(*FITTING, *READING)


class DataOptions(TypedDict, total=False):
    decimal: str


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
    fitting, dataset = Options.of(given), open_data(data, given)
    asked = changed(given, FIT_OPTIONS) | own
    kept = {k: v for k, v in asked.items() if v is not None and k != "scheduler"}
    source = dataset.source
    return Job(dataset, fitting, Origin(command, tuple(formulas), source.name, source.paths, kept))


def chosen(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a fit that were given, even at their defaults. An unknown one is refused."""
    return given_among(options, FIT_OPTIONS)


def data_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """`chosen`, for a function that fits nothing."""
    return given_among(options, DATA_OPTIONS)


def reading_of(options: Mapping[str, Any]) -> Reading:
    return Reading.of(options)


def open_data(data: Any, options: Mapping[str, Any]) -> Dataset:
    """A scheduler or a Dask table asks for Dask as plainly as the engine's name does."""
    asked, reading = EngineOptions.of(options), Reading.of(options)
    if asked.engine == "local" and asked.scheduler is not None and "engine" in options:
        raise OptionError(Text("cluster.local_with_scheduler"))
    if asked.engine == "local" and asked.scheduler is None and not is_partitioned(data):
        return Dataset(open_source(data, reading), LocalEngine())
    from betahat.passes.cluster import ClusterEngine

    cluster = ClusterEngine(asked.scheduler)
    return Dataset(open_spread(data, reading, cluster), cluster)
