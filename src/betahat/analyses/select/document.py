"""A search as it is printed: its path, whether it helped, and the fit that it ends in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from betahat.analyses.select.coding import Terms
from betahat.analyses.select.left_out import left_out_table
from betahat.analyses.select.search import Search, SearchPath
from betahat.analyses.select.validation import SearchValidation, Stability
from betahat.errors import Note
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.plots import Axis, Figure, Line, Panel, Points, Rule
from betahat.plots.figure import Label
from betahat.results.reports.summary import Format, summary_document
from betahat.tables import (
    Block,
    Cell,
    Document,
    Fact,
    Facts,
    Picture,
    Row,
    Table,
    TableColumn,
    estimate,
    explained,
    headed,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)

# More names than this do not fit beside one another.
_MOST_NAMED = 30
_FORMATS: dict[str, Format] = {"mse": estimate, "cv": estimate, "adj_r2": ratio, "p": p_value}


def selection_document(
    search: Search,
    path: SearchPath,
    validation: SearchValidation | None,
    stability: Stability | None,
    left_out: Sequence[dict[str, Any]],
    model: Model,
    notes: Sequence[Note],
) -> Document:
    label = search.criterion_label(model)
    names = Text("selection.search_model"), Text("selection.full_model")
    blocks: list[Block] = [
        Facts(list(_facts(search, path, validation, label)), key="search"),
        _path_table(search, path, label),
        Picture(
            lambda: replace(path_figure(search, path, model), title=""), Text("selection.path")
        ),
        *([left_out_table(left_out)] if left_out else ()),
        *(validation.blocks("selection", names) if validation else ()),
        *([_stability_table(path, stability)] if stability else ()),
        *summary_document(model, notes).blocks,
    ]
    return Document(Text("selection.title", response=model.formula.response.label), blocks)


def _facts(
    search: Search, path: SearchPath, validation: SearchValidation | None, criterion: Text
) -> Iterator[Fact]:
    plan, design = search.plan, search.design

    def listed(key: str, terms: Terms) -> Fact:
        labels = some(design.labels(terms), 60) or Text("selection.none")
        return Fact(Text(f"selection.{key}"), Text("selection.terms", terms=labels), key=key)

    if plan.criterion == "p":
        limits = {"enter": f"{plan.enter:g}", "remove": f"{plan.remove:g}"}
        criterion = Text(f"selection.thresholds_{plan.method}", **limits)
    yield Fact(Text("selection.method"), Text(f"selection.method_{plan.method}"), key="method")
    yield Fact(Text("selection.criterion"), criterion, key="criterion")
    if search.kept:
        yield listed("kept", search.kept)
    yield listed("chosen", path.terms)
    yield listed("discarded", design.everything - path.terms)
    if validation:
        yield validation.fact


def _path_table(search: Search, path: SearchPath, label: Text) -> Table:
    plan = search.plan
    shown = _FORMATS.get(plan.criterion, statistic)
    score = None if math.isnan(path.start_score) else shown(path.start_score)
    start: list[Cell] = [whole(0), Text("selection.start"), None, whole(path.start_coefficients)]
    rows = [Row([*start, score], emphasis=not path.steps)]
    for number, step in enumerate(path.steps, 1):
        cells: list[Cell] = [whole(number), Text(f"selection.{step.action}"), step.term]
        cells += [whole(step.coefficients), shown(step.score)]
        rows.append(Row(cells, term=step.term, emphasis=number == len(path.steps)))
    meaning = Text("selection.help_p" if plan.criterion == "p" else "selection.help_score")
    columns = [
        *(headed(f"selection.{key}") for key in ("step", "action", "term")),
        explained("selection.coefficients"),
        TableColumn(label, help=meaning, key="score"),
    ]
    order = Text("selection.best_order_cv" if plan.criterion == "cv" else "selection.best_order")
    footnotes = [order] if plan.method == "best" else []
    return Table(columns, rows, title=Text("selection.path"), footnotes=footnotes, key="steps")


def _stability_table(path: SearchPath, stability: Stability) -> Table:
    rows = []
    for term, each in sorted(enumerate(stability.shares), key=lambda pair: -pair[1]["share"]):
        answer = Text("selection.yes" if term in path.terms else "selection.no")
        rows.append(Row([each["term"], percent(each["share"]), answer], term=each["term"]))
    return Table(
        [headed(f"selection.{key}") for key in ("term", "share", "in_model")],
        rows,
        title=Text("selection.stability", count=stability.resamples),
        footnotes=[Text("selection.stability_help")],
        key="stability",
    )


def path_figure(search: Search, path: SearchPath, model: Model) -> Figure:
    scores = [path.start_score, *(step.score for step in path.steps)]
    places = list(range(len(scores)))
    plan, criterion = search.plan, Axis(search.criterion_label(model))
    by_test = plan.criterion == "p"
    caption = Text("selection.path_caption_p" if by_test else "selection.path_caption")
    if len(scores) > _MOST_NAMED:
        line = Line(places, scores), Points(places[-1:], scores[-1:], tone="accent")
        panel = Panel(Axis(Text("selection.step"), "count"), criterion, line)
    else:
        names: list[Label] = [Text("selection.start")]
        names += [f"{'+' if step.action == 'add' else '-'} {step.term}" for step in path.steps]
        marks = [
            Line(scores, places, markers=True),
            Points(scores[-1:], places[-1:], tone="accent"),
        ]
        limits = [Rule(x=plan.remove if plan.method == "backward" else plan.enter)] * by_test
        panel = Panel(criterion, Axis("", "category", names), [*limits, *marks])
    return Figure([panel], Text("selection.path"), [caption])
