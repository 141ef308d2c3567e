"""The options that all public functions share, and the step from them to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from betahat.commands import FITTING, READING, EngineOptions, declared
from betahat.data.blocks import Source
from betahat.data.options import Reading
from betahat.data.sources import is_partitioned, open_source, open_spread, with_options
from betahat.design.derived import DerivedSource, with_derived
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
    fitting, reading = Options.of(given), Reading.of(given)
    given |= {name: getattr(reading, name) for name in given.keys() & {"na", "strip", "read_as"}}
    dataset = _open(data, given)
    if declared_weight := _declared_weight(dataset.source, fitting, reading):
        given |= declared_weight
        fitting, reading = Options.of(given), Reading.of(given)
    dataset = replace(dataset, source=with_options(dataset.source, reading))
    asked = changed(given | {"derive": dataset.source.definitions}, FIT_OPTIONS) | own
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
    """The rows that a model was fitted to, or is to be."""
    dataset = _open(data, options)
    return replace(dataset, source=with_options(dataset.source, Reading.of(options)))


def open_new_rows(data: Any, recipe: Recipe, origin: Origin, given: Mapping[str, Any]) -> Dataset:
    """Rows to predict, in which a cell means what it meant in the training rows.

    The model's columns carry the rest: decimal marks, orders of dates, centuries and units. Each
    row gets one prediction, so none is left out as a total and none is repeated.
    """
    trained, asked = Reading.of(origin.options), Reading.of(given)
    derivations = filter(None, (recipe.columns[name].derivation for name in recipe.predictors))
    needed = {*recipe.predictors, *(raw.name for each in derivations for raw in each.inputs)}
    options = {
        "totals": "keep",
        "case": trained.case,
        "dash": trained.dash,
        "fill_down": [name for name in trained.fill_down if name in needed],
        **data_options(given),
        **{k: getattr(trained, k) + getattr(asked, k) for k in ("na", "strip", "read_as")},
    }
    new = _open(data, options)
    if not any(column.derivation for column in recipe.columns.values()):
        return new
    replayed = DerivedSource.replaying(new.source, recipe.columns.values(), recipe.predictors)
    return replace(new, source=replayed)


def _declared_weight(source: Source, fitting: Options, reading: Reading) -> dict[str, str]:
    """A file's weight applies once: as a frequency if it holds counts, and otherwise as weights."""
    if reading.frequency is None and source.frequency and fitting.weights == source.frequency:
        return {"frequency": "none"}
    if reading.frequency is None and source.weights and fitting.weights is None:
        return {"weights": source.weights}
    return {}


def _open(data: Any, options: Mapping[str, Any]) -> Dataset:
    """A scheduler or a Dask table asks for Dask as plainly as the engine's name does."""
    asked, reading = EngineOptions.of(options), Reading.of(options)
    if asked.engine == "local" and asked.scheduler is not None and "engine" in options:
        raise OptionError(Text("cluster.local_with_scheduler"))
    if asked.engine == "local" and asked.scheduler is None and not is_partitioned(data):
        return Dataset(with_derived(open_source(data, reading), reading.derive), LocalEngine())
    from betahat.passes.cluster import ClusterEngine

    cluster = ClusterEngine(asked.scheduler)
    return Dataset(with_derived(open_spread(data, reading, cluster), reading.derive), cluster)
