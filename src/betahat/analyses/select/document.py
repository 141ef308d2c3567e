"""A search as it is printed: its path, whether it helped, and the fit that it ends in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from betahat.analyses.select.coding import Terms
from betahat.analyses.select.figure import path_figure
from betahat.analyses.select.left_out import left_out_table
from betahat.analyses.select.search import Search, SearchPath
from betahat.analyses.select.stability import Stability
from betahat.analyses.select.validation import SearchValidation
from betahat.analyses.validate.document import scheme_fact, scores_table
from betahat.errors import Note
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.plots import Figure
from betahat.results.reports.summary import Format, summary_document
from betahat.tables import (
    Block,
    Cell,
    Document,
    Fact,
    Facts,
    Paragraph,
    Picture,
    Row,
    Table,
    TableColumn,
    estimate,
    p_value,
    percent,
    ratio,
    statistic,
    whole,
)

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

    def figure() -> Figure:
        return replace(path_figure(path, search.plan, label), title="")

    blocks: list[Block] = [
        Facts(list(_facts(search, path, validation, label)), key="search"),
        _path_table(search, path, label),
        Picture(figure, Text("selection.path")),
        *([left_out_table(left_out)] if left_out else ()),
        *(_validation_blocks(validation) if validation else ()),
        *([_stability_table(search, path, stability)] if stability else ()),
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
        yield scheme_fact(validation.scheme, len(validation.held_out.splits))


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
    sizes = Text("selection.help_coefficients")
    columns = [
        *(TableColumn(Text(f"selection.{key}"), key=key) for key in ("step", "action", "term")),
        TableColumn(Text("selection.coefficients"), help=sizes, key="coefficients"),
        TableColumn(label, help=meaning, key="score"),
    ]
    order = Text("selection.best_order_cv" if plan.criterion == "cv" else "selection.best_order")
    footnotes = [order] if plan.method == "best" else []
    return Table(columns, rows, title=Text("selection.path"), footnotes=footnotes, key="steps")


def _validation_blocks(validation: SearchValidation) -> Iterator[Block]:
    scores = validation.held_out.scores
    names = Text("selection.search_model"), Text("selection.full_model")
    lines = [*zip(names, (own.errors for own in scores), strict=False)]
    lines.append((Text("validation.baseline"), scores[0].baseline))
    title = "trial_folds" if validation.scheme.holdout is None else "trial_holdout"
    yield scores_table(lines, Text(f"selection.{title}"))
    said = []
    if (difference := validation.difference) and math.isfinite(difference.change):
        before, after = estimate(difference.before), estimate(difference.after)
        said.append(Text(f"selection.{difference.verdict}", before=before, after=after))
    if scores[0].errors.value > scores[0].baseline.value * (1 + 1e-9):
        said.append(Text("selection.worse_than_mean"))
    if said:
        yield Paragraph(said)


def _stability_table(search: Search, path: SearchPath, stability: Stability) -> Table:
    labels, shares = search.design.labels(search.design.everything), stability.shares
    rows = []
    for term in sorted(range(len(labels)), key=lambda term: -shares[term]):
        answer = Text("selection.yes" if term in path.terms else "selection.no")
        rows.append(Row([labels[term], percent(shares[term]), answer], term=labels[term]))
    return Table(
        [TableColumn(Text(f"selection.{key}"), key=key) for key in ("term", "share", "in_model")],
        rows,
        title=Text("selection.stability", count=stability.resamples),
        footnotes=[Text("selection.stability_help")],
        key="stability",
    )
