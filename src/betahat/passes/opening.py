"""From any table or file, and the options of reading, to a data set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from betahat.commands import READING, EngineOptions, declared
from betahat.data.blocks import underlying
from betahat.data.options import Reading
from betahat.data.sources import is_partitioned, open_source, open_spread, with_options
from betahat.design.derived import DerivedSource, with_derived
from betahat.design.options import Options
from betahat.design.recipe import Recipe
from betahat.errors import OptionError
from betahat.messages import Text
from betahat.options import given_among
from betahat.passes.engine import Dataset, LocalEngine

DATA_OPTIONS = declared(*READING)


def data_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of reading that were given. An unknown one is refused."""
    return given_among(options, DATA_OPTIONS)


def open_data(data: Any, options: Mapping[str, Any], fitting: Options | None = None) -> Dataset:
    """The rows that a model was fitted to, or is to be."""
    return rows_to_fit(open_table(data, options), Reading.of(options), fitting)


def rows_to_fit(table: Dataset, reading: Reading, fitting: Options | None = None) -> Dataset:
    """An earlier fit's rows, which `compare` and `validate` pass on, are not repeated again."""
    if fitting and fitting.time is not None:
        from betahat.passes.lags import with_lags

        table = with_lags(table, fitting)
    if table.source.is_repeated:
        return table
    return replace(table, source=with_options(table.source, reading))


def open_new_rows(
    data: Any, recipe: Recipe, fitted: Mapping[str, Any], given: Mapping[str, Any]
) -> Dataset:
    """Rows to predict, in which a cell means what it meant under the options that were `fitted`.

    The model's columns carry the rest: decimal marks, orders of dates, centuries and units. Each
    row gets one prediction, so none is left out as a total and none is repeated.
    """
    trained, asked = Reading.of(fitted), Reading.of(given)
    read = underlying(recipe.columns[name] for name in recipe.predictors)
    inputs = [raw for each in read if each.derivation for raw in each.derivation.inputs]
    needed = {column.name for column in (*read, *inputs)}
    options = {
        "totals": "keep",
        "case": trained.case,
        "dash": trained.dash,
        "fill_down": [name for name in trained.fill_down if name in needed],
        **data_options(given),
        **{k: getattr(trained, k) + getattr(asked, k) for k in ("na", "strip", "read_as")},
    }
    new = open_table(data, options)
    if derived := [column for column in underlying(recipe.columns.values()) if column.derivation]:
        new = replace(new, source=DerivedSource.replaying(new.source, derived, recipe.predictors))
    if any(column.lag for column in recipe.columns.values()):
        from betahat.passes.lags import NewLags

        new = replace(new, source=NewLags(new, recipe.columns, recipe.predictors))
    return new


def open_table(data: Any, options: Mapping[str, Any]) -> Dataset:
    """A scheduler or a Dask table asks for Dask as plainly as the engine's name does."""
    asked, reading = EngineOptions.of(options), Reading.of(options)
    if asked.engine == "local" and asked.scheduler is not None and "engine" in options:
        raise OptionError(Text("cluster.local_with_scheduler"))
    if asked.engine == "local" and asked.scheduler is None and not is_partitioned(data):
        return Dataset(with_derived(open_source(data, reading), reading.derive), LocalEngine())
    from betahat.passes.cluster import ClusterEngine

    cluster = ClusterEngine(asked.scheduler)
    return Dataset(with_derived(open_spread(data, reading, cluster), reading.derive), cluster)
