"""The checks of a fit, with its VIF, ANOVA, fragile coefficients and influential rows."""

from collections.abc import Iterator, Sequence

from betahat.errors import Note
from betahat.inference.anova import TermRow, anova, anova_notes
from betahat.inference.estimates import has_errors
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.checks.check import Check, Diagnostic, joined
from betahat.results.checks.checkup import checkup, diagnostics
from betahat.results.checks.collinearity import HIGH, inflations
from betahat.results.reports.appendix import Advice
from betahat.results.reports.inference import anova_table
from betahat.tables import (
    TERM,
    Block,
    Cell,
    Code,
    Document,
    Fact,
    Facts,
    Notes,
    Paragraph,
    Row,
    Table,
    TableColumn,
    count,
    estimate,
    explained,
    headed,
    margin,
    p_value,
    ratio,
    statistic,
    whole,
)

_MOST_FRAGILE, _MOST_ROWS = 40, 5


def checks_document(
    model: Model, terms: Sequence[TermRow], type: int, notes: Sequence[Note], output: str | None
) -> Document:
    formula = Fact(Text("summary.formula"), model.formula.text, key="formula")
    blocks = [
        Facts([formula], key="specification"),
        _verdicts(model),
        warnings_list(model),
        *_formulas(model),
    ]
    blocks += [*_details(model, terms, type), Notes(notes)]
    if output is not None:
        blocks.append(Paragraph(Text("checks.written", path=output)))
    return Document(Text("checks.title", response=model.formula.response.label), blocks)


def check_blocks(model: Model) -> list[Block]:
    """For a report that has the warnings among its findings."""
    terms = term_rows(model)
    return [
        _verdicts(model),
        *_details(model, terms, 2),
        Notes(anova_notes(model, terms) if terms else ()),
    ]


def term_rows(model: Model, type: int | str = 2) -> list[TermRow]:
    """A model without a covariance has no tests of its terms."""
    return anova(model, type) if has_errors(model) else []


def warnings_list(model: Model, *, advice_apart: bool = False) -> Notes:
    """With `advice_apart`, what to do about a warning is `Advice`, which a report sets aside."""
    notes: list[Note] = []
    for each, check in _made(model):
        if check.warns:
            found = joined(check.message, check.remark) if advice_apart else check.sentences
            notes.append(Note(each.name, _named(each, found), check.terms))
            if advice_apart and check.advice:
                notes.append(Advice(each.name, _named(each, check.advice), check.terms))
    return Notes(notes, title=Text("checks.warnings"))


def vif_table(model: Model) -> Table:
    rows = inflations(model)
    cells: dict[TableColumn, list[Cell]] = {TERM: [row.term for row in rows]}
    cells[explained("checks.vif")] = [statistic(row.vif) for row in rows]
    if wide := any(row.df > 1 for row in rows):
        cells[headed("checks.df")] = [whole(row.df) for row in rows]
        cells[explained("checks.adjusted")] = [statistic(row.adjusted) for row in rows]
    if any(row.tied_to for row in rows):
        tied = (Text("paper.list", items=row.tied_to) if row.tied_to else None for row in rows)
        cells[explained("checks.tied_to")] = list(tied)
    body = [
        Row(own, term=row.term, emphasis=row.adjusted >= HIGH)
        for row, *own in zip(rows, *cells.values(), strict=True)
    ]
    footnotes = [Text("checks.gvif")] if wide else []
    footnotes += [] if model.formula.has_constant else [Text("checks.uncentered")]
    return Table([*cells], body, title=Text("checks.vif_table"), footnotes=footnotes, key="vif")


def _verdicts(model: Model) -> Table:
    rows = []
    for each, check in _made(model):
        value = (count if isinstance(check.statistic, int) else statistic)(check.statistic)
        words = each.label, Text(f"checks.verdict_{check.verdict}"), each.measure
        rows.append(Row([*words, value, p_value(check.p_value)], emphasis=check.warns))
    columns = [
        headed("checks.check"),
        explained("checks.verdict"),
        headed("checks.test"),
        headed("checks.value", key="statistic"),
        headed("summary.p_value"),
    ]
    footnotes = [Text("checks.how_judged")]
    if (curve := checkup(model).get("nonlinearity")) and curve.verdict != "skipped":
        footnotes.append(Text("checks.how_judged_nonlinearity"))
    return Table(columns, rows, title=Text("checks.table"), footnotes=footnotes, key="checks")


def _formulas(model: Model) -> list[Block]:
    """The suggested formulas once more, on lines that are never broken and so can be pasted."""
    remedies = [check.remedy for check in checkup(model).values() if check.remedy]
    formulas = dict.fromkeys(remedy.formula for remedy in remedies if remedy.formula)
    return [Paragraph(Text("checks.formulas")), Code("\n".join(formulas))] if formulas else []


def _details(model: Model, terms: Sequence[TermRow], type: int) -> Iterator[Block]:
    checks = checkup(model)
    # Checks that one obstacle stops say so once.
    others: dict[Text, list[Text]] = {}
    for each, check in _made(model):
        if not check.warns:
            others.setdefault(check.sentences, []).append(each.label)
    said = [Text("checks.named", name=names, text=text) for text, names in others.items()]
    yield Notes(said, title=Text("checks.passed"))
    if "fragility" in checks and checks["fragility"].warns:
        yield _fragile_table(checks["fragility"])
    if model.formula.terms:
        yield vif_table(model)
    if terms:
        yield anova_table(model, terms, type)
    if "influence" in checks and checks["influence"].verdict != "skipped":
        yield _rows_table(checks["influence"])


def _fragile_table(check: Check) -> Table:
    shown = {"estimate": estimate, "std_error": margin, "p_value": p_value}
    spans = {"": Text("checks.as_fitted"), "new_": Text("checks.then")}
    numbers = {
        headed(f"summary.{key}", span=span, key=prefix + key): form
        for prefix, span in spans.items()
        for key, form in shown.items()
    }
    rows = []
    for change in check.details["coefficients"][:_MOST_FRAGILE]:
        cells = [change.coefficient, Text(f"checks.cause_{change.cause.lower()}")]
        cells += [form(getattr(change, str(column.key))) for column, form in numbers.items()]
        rows.append(Row(cells, term=change.term, coefficient=change.coefficient))
    columns = [TERM, headed("checks.cause"), *numbers]
    return Table(columns, rows, title=Text("checks.fragile_table"), key="fragile")


def _rows_table(check: Check) -> Table:
    rows = []
    for rank, row in enumerate(check.details["rows"]):
        if (is_named := row.row in check.details["influential"]) or rank < _MOST_ROWS:
            values = estimate(row.observed), estimate(row.fitted), ratio(row.leverage)
            sizes = statistic(row.studentized), statistic(row.cooks_distance)
            rows.append(Row([str(row.row), *values, *sizes], emphasis=is_named))
    columns = [headed(f"checks.{key}") for key in ("row", "observed", "fitted")]
    columns += [explained(f"checks.{key}") for key in ("leverage", "studentized", "cooks_distance")]
    return Table(columns, rows, title=Text("checks.rows_table"), key="influential")


def _named(diagnostic: Diagnostic, text: Text) -> Text:
    return Text("checks.named", name=diagnostic.label, text=text)


def _made(model: Model) -> Iterator[tuple[Diagnostic, Check]]:
    return zip(diagnostics(model), checkup(model).values(), strict=True)
