"""The report that is handed in: findings first, then the data, the tables, checks and plots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from betahat.errors import Note
from betahat.messages import Text
from betahat.model.model import Model
from betahat.plots import Figure
from betahat.results.checks.checkup import diagnostics, warnings
from betahat.results.figures.kinds import figure_of, kinds_for, plot_kinds
from betahat.results.reports import summary
from betahat.results.reports.checks import check_blocks, warnings_list
from betahat.results.reports.events import event_tables
from betahat.results.reports.look import Look
from betahat.results.reports.narrative import results_paragraphs
from betahat.results.reports.papers import paper_tables
from betahat.results.reports.side_by_side import by_model, comparability, side_by_side
from betahat.tables import (
    Block,
    Document,
    Fact,
    Facts,
    Heading,
    Notes,
    Picture,
    Row,
    Table,
    count,
    percent,
)

# More than this fit neither a page nor a file that can be mailed.
_MOST_PANELS = 12
_SUMMARY_PARTS = ("specification", "coefficients", "statistics", "residuals")


def fit_report(
    model: Model, notes: Sequence[Note], look: Look, search: Sequence[Block] = ()
) -> Document:
    """`search` tells how the terms were chosen."""
    title = model.estimator.title(model.design.recipe, look.labels.variable(model.formula.response))
    if look.extent == "tables" and look.style == "summary":
        printed = summary.summary_document(model, notes, stars=look.stars)
        return Document(title, [*search, *printed.blocks])
    if look.extent == "tables":
        return Document(None, [*search, *_tables(model, look), Notes(notes)])
    repeated = {note.code for note in warnings(model)}
    said = Notes([note for note in notes if note.code not in repeated])
    findings = results_paragraphs(model, look.labels)
    warned = warnings_list(model, advice_apart=True)
    if look.in_chapter:
        return Document(title, [*findings, *search, *_tables(model, look), warned, said])
    blocks: list[Block] = [
        Heading(Text("report.findings")),
        *findings,
        warned,
        Heading(Text("report.data")),
        summary.specification(model),
        *_rows_table(model),
        said,
        *([Heading(Text("report.search")), *search] if search else []),
        Heading(Text("report.model")),
        *_tables(model, look),
    ]
    if diagnostics(model):
        blocks += [Heading(Text("checks.heading")), *check_blocks(model)]
    if look.extent == "plots":
        blocks += [Heading(Text("report.plots")), *_pictures(model, look)]
    return Document(title, blocks)


def with_fit(own: Document, model: Model, notes: Sequence[Note], look: Look) -> Document:
    """A search, set within the report of the fit that it ends in."""
    kept = [
        block
        for block in own.blocks
        if not (isinstance(block, Table | Facts) and block.key in _SUMMARY_PARTS)
        and not (isinstance(block, Notes) and all(note in notes for note in block.notes))
    ]
    response = look.labels.variable(model.formula.response)
    title = Text(own.title.key, response=response) if isinstance(own.title, Text) else own.title
    return Document(title, fit_report(model, notes, look, kept).blocks)


def with_models(own: Document, models: Sequence[Model], look: Look) -> Document:
    """A result about several fits, as a comparison is: its coefficients take the report's look."""
    blocks = [
        _side_by_side(models, look) if isinstance(block, Table) and block.key == "models" else block
        for block in own.blocks
    ]
    return Document(
        own.title, blocks if look.extent == "tables" else [*blocks, *_told(models, look)]
    )


def _side_by_side(models: Sequence[Model], look: Look) -> Table:
    return side_by_side(models, look.labels, readable=look.style != "summary", stars=look.stars)


def models_report(models: Sequence[Model], notes: Sequence[Sequence[Note]], look: Look) -> Document:
    table = _side_by_side(models, look)
    said = Notes(
        [*comparability(models), *by_model([[note.text for note in own] for own in notes])]
    )
    if look.extent == "tables":
        return Document(None, [table, said])
    formulas = Facts(
        [Fact(f"({i})", model.formula.text, key="formula") for i, model in enumerate(models, 1)],
        title=Text("summary.formula"),
    )
    return Document(Text("report.models_title"), [table, formulas, said, *_told(models, look)])


def _told(models: Sequence[Model], look: Look) -> Iterator[Block]:
    for number, model in enumerate(models, 1):
        yield Heading(Text("report.model_number", number=number))
        yield from results_paragraphs(model, look.labels)


def _tables(model: Model, look: Look) -> Sequence[Block]:
    if look.style == "summary":
        return [*summary.result_blocks(model, look.stars), *event_tables(model)]
    return [*paper_tables(model, look.labels, look.style, look.stars), *event_tables(model)]


def _pictures(model: Model, look: Look) -> list[Picture]:
    def figure(kind: str) -> Figure:
        return replace(figure_of(model, kind, look.labels, most=_MOST_PANELS), title="")

    kinds = [kind for kind in kinds_for(model) if plot_kinds(model)[kind].in_report]
    return [Picture(partial(figure, kind), Text(f"plots.{kind}")) for kind in kinds]


def _rows_table(model: Model) -> Iterator[Table]:
    """Where the rows went, unless all were used."""
    tally, used = model.tally, model.nobs
    if used == tally.read:
        return
    lost = {"filtered": tally.filtered, "dropped": tally.dropped, "weightless": tally.weightless}
    lost["set_aside"] = tally.read - used - sum(lost.values())
    counts = {"read": tally.read, **{key: n for key, n in lost.items() if n}, "used": used}
    rows = [
        Row([Text(f"report.rows_{key}"), count(n), percent(n / tally.read)], emphasis=key == "used")
        for key, n in counts.items()
    ]
    columns = [Text("report.item"), Text("report.count"), Text("report.share")]
    yield Table(columns, rows, key="rows")
