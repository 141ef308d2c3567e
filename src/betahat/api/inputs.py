"""The options that all public functions share, and the step from them to a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from betahat.commands import FITTING, READING, declared
from betahat.data.blocks import Source
from betahat.data.options import Reading
from betahat.design.options import Options
from betahat.design.recipe import Recipe, bind
from betahat.estimators import choose
from betahat.options import changed, given_among
from betahat.passes.engine import Dataset
from betahat.passes.opening import open_table, rows_to_fit
from betahat.passes.rows import Rows
from betahat.results.origin import Origin

FIT_OPTIONS = declared(*FITTING, *READING)


@dataclass(frozen=True, eq=False)
class Job:
    data: Dataset
    options: Options
    origin: Origin

    def bind(self, formula: str, complete: Sequence[str] = (), **variant: Any) -> Recipe:
        estimator = choose(str(formula), {**self.origin.options, **variant})
        return bind(formula, self.data.source, self.options, estimator, complete)

    def rows(self, formula: str, complete: Sequence[str] = ()) -> Rows:
        return Rows.of(self.data, self.bind(formula, complete))


def prepare(
    command: str, formulas: Sequence[str], data: Any, options: Mapping[str, Any], **own: Any
) -> Job:
    """`own` holds the options of this command alone, for the record of its origin."""
    given, own = chosen(options), {k: v for k, v in own.items() if v is not None}
    if "time" in own:
        given.setdefault("time", own["time"])
    fitting, reading = Options.of(given), Reading.of(given)
    given |= {name: getattr(reading, name) for name in given.keys() & {"na", "strip", "read_as"}}
    dataset = open_table(data, given)
    if declared_weight := _declared_weight(dataset.source, fitting, reading):
        given |= declared_weight
        fitting, reading = Options.of(given), Reading.of(given)
    dataset = rows_to_fit(dataset, reading, fitting)
    asked = changed(given | {"derive": dataset.source.definitions}, FIT_OPTIONS) | own
    kept = {k: v for k, v in asked.items() if v is not None and k != "scheduler"}
    source = dataset.source
    columns = dict.fromkeys(source.names, "") | dict(source.labels)
    origin = Origin(command, tuple(formulas), source.name, source.paths, kept, columns=columns)
    return Job(dataset, fitting, origin)


def chosen(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a fit that were given, even at their defaults. An unknown one is refused."""
    return given_among(options, FIT_OPTIONS)


def _declared_weight(source: Source, fitting: Options, reading: Reading) -> dict[str, str]:
    """A file's weight applies once: as a frequency if it holds counts, and otherwise as weights."""
    if reading.frequency is None and source.frequency and fitting.weights == source.frequency:
        return {"frequency": "none"}
    if reading.frequency is None and source.weights and fitting.weights is None:
        return {"weights": source.weights}
    return {}
