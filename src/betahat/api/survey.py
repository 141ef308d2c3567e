"""`reliability`, `loadings`, `correlate` and `table1`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from betahat.analyses.survey import characteristics, correlation
from betahat.analyses.survey.loadings import loadings as find_loadings
from betahat.analyses.survey.reliability import reliability as find_reliability
from betahat.analyses.survey.result import SurveyTables
from betahat.analyses.survey.sample import Measure, items_of, read_measures
from betahat.api.description import prepare_table
from betahat.api.inputs import Job
from betahat.errors import OptionError
from betahat.keywords import (
    CorrelateKeywords,
    LoadingsKeywords,
    ReliabilityKeywords,
    Table1Keywords,
)
from betahat.messages import Text

Names = str | Iterable[str]


def reliability(items: Names, data: Any, **options: Unpack[ReliabilityKeywords]) -> SurveyTables:
    """Cronbach's alpha with item-total correlations and alpha if deleted, on complete rows.

    items: columns, runs such as `q1:q5`, `reverse(q3, 1, 5)`, or the name of one derived scale.
    """
    job, measures, own = _asked("reliability", "items", items, data, options)
    scales = {name: items_of(name, job.data.source) for name in job.data.source.definitions}
    if len(measures) == 1 and scales.get(scale := measures[0].name):
        measures = scales[scale]
    else:
        asked = {each.expression for each in measures}
        scale = next((n for n, own in scales.items() if {i.expression for i in own} == asked), "")
    found = find_reliability(job.data, measures, own["where"], scale)
    return SurveyTables(found, job.data.source, job.origin)


def loadings(items: Names, data: Any, **options: Unpack[LoadingsKeywords]) -> SurveyTables:
    """Principal components of the items, rotated by varimax, with KMO and Bartlett's test."""
    job, measures, own = _asked("loadings", "items", items, data, options)
    if len(measures) == 1:
        measures = items_of(measures[0].name, job.data.source)
    found = find_loadings(job.data, measures, **own)
    return SurveyTables(found, job.data.source, job.origin)


def correlate(columns: Names, data: Any, **options: Unpack[CorrelateKeywords]) -> SurveyTables:
    """Correlations with their p-values, beside each column's mean, SD and, for a scale, alpha."""
    job, measures, own = _asked("correlate", "columns", columns, data, options)
    found = correlation.correlate(job.data, measures, **own)
    return SurveyTables(found, job.data.source, job.origin)


def table1(columns: Names, data: Any, **options: Unpack[Table1Keywords]) -> SurveyTables:
    """The sample's n (%) and M ± SD, overall or by group with tests, and skewness and kurtosis.

    columns: write `C(x)` for numbers that stand for categories.
    """
    job, measures, own = _asked("table1", "columns", columns, data, options)
    by, *more = [None] if own["by"] is None else read_measures([own["by"]], job.data.source.names)
    if more:
        raise OptionError(Text("survey.one_grouping"))
    found = characteristics.characteristics(job.data, measures, own["where"], by)
    return SurveyTables(found, job.data.source, job.origin)


def _asked(
    command: str, argument: str, names: Names, data: Any, options: Mapping[str, Any]
) -> tuple[Job, list[Measure], dict[str, Any]]:
    is_table = hasattr(names, "columns") or isinstance(names, Mapping)
    texts = [*names] if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if is_table or not (texts and all(isinstance(text, str) for text in texts)):
        raise OptionError(Text("survey.needs_names", function=command))
    job, own = prepare_table(command, data, options)
    origin = replace(job.origin, options={argument: texts, **job.origin.options})
    return replace(job, origin=origin), read_measures(texts, job.data.source.names), own
