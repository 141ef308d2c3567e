"""A search as it is printed: its path, whether it helped, and the fit that it ends in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.analyses.select.coding import Terms
from betahat.analyses.select.figure import path_figure
from betahat.analyses.select.search import Path, Search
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
    Column,
    Document,
    Fact,
    Facts,
    Paragraph,
    Picture,
    Row,
    Table,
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
    path: Path,
    validation: SearchValidation | None,
    stability: Stability | None,
    model: Model,
    notes: Sequence[Note],
) -> Document:
    def figure() -> Figure:
        return replace(path_figure(path, search.plan), title="")

    blocks: list[Block] = [
        Facts(list(_facts(search, path, validation)), key="search"),
        _path_table(search, path),
        Picture(figure, Text("selection.path")),
        *(_validation_blocks(validation) if validation else ()),
        *([_stability_table(search, path, stability)] if stability else ()),
        *summary_document(model, notes).blocks,
    ]
    return Document(Text("selection.title", response=model.formula.response.label), blocks)


def _facts(search: Search, path: Path, validation: SearchValidation | None) -> Iterator[Fact]:
    plan, candidates = search.plan, search.candidates

    def listed(key: str, terms: Terms) -> Fact:
        labels = some(candidates.labels(terms), 60) or Text("selection.none")
        return Fact(Text(f"selection.{key}"), Text("selection.terms", terms=labels), key=key)

    criterion = Text(f"selection.criterion_{plan.criterion}")
    if plan.criterion == "p":
        limits = {"enter": f"{plan.enter:g}", "remove": f"{plan.remove:g}"}
        criterion = Text(f"selection.thresholds_{plan.method}", **limits)
    yield Fact(Text("selection.method"), Text(f"selection.method_{plan.method}"), key="method")
    yield Fact(Text("selection.criterion"), criterion, key="criterion")
    if search.kept:
        yield listed("kept", search.kept)
    yield listed("chosen", path.terms)
    yield listed("discarded", candidates.everything - path.terms)
    if validation:
        yield scheme_fact(validation.scheme, len(validation.board.trials))


def _path_table(search: Search, path: Path) -> Table:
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
        *(Column(Text(f"selection.{key}"), key=key) for key in ("step", "action", "term")),
        Column(Text("selection.coefficients"), help=sizes, key="coefficients"),
        Column(Text(f"selection.criterion_{plan.criterion}"), help=meaning, key="score"),
    ]
    order = Text("selection.best_order_cv" if plan.criterion == "cv" else "selection.best_order")
    footnotes = [order] if plan.method == "best" else []
    return Table(columns, rows, title=Text("selection.path"), footnotes=footnotes, key="steps")


def _validation_blocks(validation: SearchValidation) -> Iterator[Block]:
    scores = validation.board.scores
    names = Text("selection.search_model"), Text("selection.full_model")
    lines = [*zip(names, (own.errors for own in scores), strict=False)]
    lines.append((Text("validation.baseline"), scores[0].baseline))
    title = "trial_folds" if validation.scheme.holdout is None else "trial_holdout"
    yield scores_table(lines, Text(f"selection.{title}"))
    said = []
    if (difference := validation.difference) and math.isfinite(difference.change):
        before, after = estimate(difference.rmse_before), estimate(difference.rmse_after)
        said.append(Text(f"selection.{difference.verdict}", before=before, after=after))
    if scores[0].r_squared < scores[0].baseline.r_squared - 1e-9:
        said.append(Text("selection.worse_than_mean"))
    if said:
        yield Paragraph(said)


def _stability_table(search: Search, path: Path, stability: Stability) -> Table:
    labels, shares = search.candidates.labels(search.candidates.everything), stability.shares
    rows = []
    for term in sorted(range(len(labels)), key=lambda term: -shares[term]):
        answer = Text("selection.yes" if term in path.terms else "selection.no")
        rows.append(Row([labels[term], percent(shares[term]), answer], term=labels[term]))
    return Table(
        [Column(Text(f"selection.{key}"), key=key) for key in ("term", "share", "in_model")],
        rows,
        title=Text("selection.stability", count=stability.resamples),
        footnotes=[Text("selection.stability_help")],
        key="stability",
    )
