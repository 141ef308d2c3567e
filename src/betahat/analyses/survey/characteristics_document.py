"""The characteristics of a sample as tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from betahat import tables
from betahat.analyses.survey.reliability import reversal_legend
from betahat.analyses.survey.sample import Measure
from betahat.messages import Text, some
from betahat.numerics.contingency import DRAWS
from betahat.results.reports.labels import Level
from betahat.tables import Block, Cell, Paragraph, Row, Symbol, Table, TableColumn, Words

Json = Mapping[str, Any]

_SYMBOLS: Mapping[str, Words] = {"welch_t": Symbol("t"), "welch_f": Symbol("F"), "chi_square": "χ²"}
_M, _SD, _N = Symbol("M"), Symbol("SD"), Symbol("n")


def characteristics_blocks(measures: Sequence[Measure], values: Json) -> list[Block]:
    """Numbers alone, without groups, need only the table of their distributions."""
    shown = {each.name: each.shown for each in measures}
    numbers = [each for each in values["numbers"] if each["group"] is None]
    blocks: list[Block] = [Paragraph(list(_sentences(values)))]
    if values["levels"] or values["by"]:
        blocks.append(_by_group(measures, values))
    if numbers:
        rows = [[shown[each["column"]], *_distribution(each)] for each in numbers]
        words = [Text(f"survey.{key}") for key in ("min", "max", "skewness", "kurtosis")]
        blocks.append(
            Table(
                [Text("paper.variable"), _N, _M, _SD, *words],
                rows,
                title=Text("survey.distributions"),
                footnotes=[[Text("survey.kurtosis_legend"), *reversal_legend(measures)]],
                key="numbers",
            )
        )
    return blocks


def _sentences(values: Json) -> Iterator[Text]:
    yield Text("survey.sample_size", count=values["nobs"])
    p_values = {each["column"]: each["p_value"] for each in values["tests"] if each["test"]}
    if differing := [name for name, p in p_values.items() if p < 0.05]:
        yield Text("survey.groups_differed", by=values["by"], columns=some(differing))
    elif p_values:
        yield Text("survey.groups_alike", by=values["by"])


def _distribution(found: Json) -> list[Cell]:
    ends = found["min"], found["max"]
    end = tables.whole if all(each % 1 == 0 for each in ends) else tables.estimate
    return [
        tables.count(found["nobs"]),
        *(tables.estimate(found[key]) for key in ("mean", "std")),
        *map(end, ends),
        *(tables.statistic(found[key]) for key in ("skewness", "kurtosis")),
    ]


def _by_group(measures: Sequence[Measure], values: Json) -> Table:
    tests = {each["column"]: each for each in values["tests"]}
    has_levels, rows, gapped = bool(values["levels"]), list[Row](), []
    cells: dict[str, dict[str | None, list[Json]]] = {each.name: {} for each in measures}
    for each in (*values["numbers"], *values["levels"]):
        cells[each["column"]].setdefault(each.get("level"), []).append(each)
    for measure in measures:
        own = cells[measure.name]
        for place, (level, groups) in enumerate(own.items()):
            line: list[Cell] = [
                None if place else measure.shown,
                *[level and Level(level, measure.name)] * has_levels,
            ]
            line += map(_cell, groups)
            rows.append(Row([*line, *(_test(tests[measure.name]) if tests and not place else [])]))
        nobs = sum(groups[0].get("count", groups[0].get("nobs")) for groups in own.values())
        if nobs < values["nobs"]:
            gapped.append(Text("survey.gaps_in", column=measure.name, count=values["nobs"] - nobs))

    def header(name: Words, nobs: int, symbol: Symbol = _N) -> Text:
        return Text("survey.group_header", group=name, n=symbol, nobs=tables.count(nobs))

    headers: list[TableColumn | Words] = [
        Text("paper.variable"),
        *[Text("survey.category")] * has_levels,
        header(Text("paper.total"), values["nobs"], Symbol("N")),
        *(
            TableColumn(header(Level(g["group"], values["by"]), g["nobs"]), span=values["by"])
            for g in values["groups"]
        ),
    ]
    headers += [Text("survey.statistic"), Symbol("p")] if tests else []
    forms = [Text("survey.count_form", n=_N)] * has_levels
    forms += [Text("survey.mean_and_std", mean=_M, std=_SD)] * bool(values["numbers"])
    said = [Text("survey.cells_hold", forms=forms)]
    said += [Text("survey.gaps_left_out", columns=gapped)] if gapped else []
    used = dict.fromkeys(each["test"] for each in values["tests"] if each["test"])
    said += [Text(f"survey.legend_{test}", draws=DRAWS, **_SYMBOLS) for test in used]
    title = Text("survey.table1_by", by=values["by"]) if values["by"] else Text("survey.table1")
    return Table(headers, rows, title=title, footnotes=[said], key="characteristics")


def _cell(found: Json) -> Cell:
    if math.isnan(found.get("share", found.get("mean"))):
        return tables.estimate(None)
    if "level" in found:
        share = tables.percent(found["share"])
        return Text("survey.count_and_share", count=tables.count(found["count"]), share=share)
    mean, std = tables.estimate(found["mean"]), tables.estimate(found["std"])
    return Text("survey.mean_and_std", mean=mean, std=std)


def _test(found: Json) -> list[Cell]:
    statistic: Cell = found["test"] and Text("survey.fisher")
    if found["test"] in _SYMBOLS:
        df = [tables.whole(found[key]) for key in ("df", "df_resid") if not math.isnan(found[key])]
        value = tables.statistic(found["statistic"])
        statistic = Text("survey.test_value", symbol=_SYMBOLS[found["test"]], df=df, value=value)
    return [statistic, tables.p_value(found["p_value"])]
