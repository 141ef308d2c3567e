"""The library's documents as a page shows them: HTML, and plots for Plotly."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from betahat import plots, tables
from betahat.api.overview import predictors, reading_codes
from betahat.errors import BetahatError, Note
from betahat.messages import Language, Text
from betahat.results.base import Result
from betahat.results.checking import Checks
from betahat.results.checks.check import Check
from betahat.results.figures.kinds import kinds_for
from betahat.results.fit import Fit
from betahat.results.prediction import Forecast
from betahat.results.reports import summary
from betahat.results.reports.events import event_tables
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import results_paragraphs
from betahat.results.reports.papers import references
from betahat.tables import Document, Fact, Heading, Picture
from betahat.tables.typeset import Typesetter, plain
from betahat.web.answers import offers

Json = dict[str, Any]

_ROWS_OFFERED = 7


def said(text: Text, language: Language) -> Json:
    """A message, with the options that it names for the page to offer."""
    return {"message": words(text, language), "offers": offers(text)}


def spoken(value: Any, language: Language) -> Any:
    """Lists and tables of plain values, with every message among them in one language."""
    match value:
        case Note():
            return value.to_dict(language) | said(value.text, language)
        case BetahatError():
            return said(value.text, language)
        case Text():
            return words(value, language)
        case Mapping():
            return {key: spoken(inner, language) for key, inner in value.items()}
        case list() | tuple():
            return [spoken(inner, language) for inner in value]
    return value


def view(document: Document, language: Language) -> list[Json]:
    """Each block as `{key, html, offers}`, or as `{figure}`."""
    shown: list[Json] = []
    for block in document.blocks:
        if isinstance(block, Picture):
            figure = block.figure()
            titled = replace(figure, title=figure.title or words(block.caption, language))
            shown.append({"figure": plots.to_plotly(titled, language)})
            continue
        if isinstance(block, tables.Notes) and not block.notes:
            continue
        html = tables.to_html(replace(document, title=None, blocks=[block]), language)
        key = getattr(block, "key", type(block).__name__.lower())
        shown.append({"key": key, "html": html, "offers": _offers_in(block)})
    return shown


def _offers_in(block: tables.Block) -> list[Json]:
    """The options that a block's notes and footnotes name."""
    remarks = [*getattr(block, "notes", ()), *getattr(block, "footnotes", ())]
    parts = [part for r in remarks for part in (r if isinstance(r, list | tuple) else [r])]
    texts = [part.text if isinstance(part, Note) else part for part in parts]
    return offers(*(text for text in texts if isinstance(text, Text)))


def result_view(result: Result, language: Language) -> Json:
    return {"view": view(result.document(), language)}


def checks_view(result: Checks, language: Language) -> Json:
    def card(name: str, check: Check) -> Json:
        return {
            "name": result.labels[name].render(language),
            "verdict": Text(f"checks.verdict_{check.verdict}").render(language),
            "advice": check.advice and said(check.advice, language),
            "rows": [*dict.fromkeys(_rows_named([check.message, check.remark]))][:_ROWS_OFFERED],
            "remark": words(check.remark, language),
        }

    cards = {name: card(name, check) for name, check in result.checks.items()}
    return result_view(result, language) | {"cards": cards}


def _rows_named(value: Any, are_rows: bool = False) -> Iterator[int]:
    """The numbers that messages have as their values `row` and `rows`."""
    if isinstance(value, Text):
        for name, inner in value.values.items():
            yield from _rows_named(inner, name in ("row", "rows") or (are_rows and name == "items"))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _rows_named(inner, are_rows)
    elif are_rows and isinstance(value, str) and value.isdecimal():
        yield int(value)


def suggestions_view(result: Result, language: Language) -> Json:
    """A gain is told as a share: a change of the response's scale is scored in other units."""
    found = result.to_dict(language)["suggestions"]
    shares = [1 - each["rmse_after"] / each["rmse_before"] for each in found]
    gains = [Text("web.gain", share=tables.percent(share)) for share in shares]
    worded: Json = spoken({"gains": gains, "notes": result.notes}, language)
    return result_view(result, language) | worded


def words(cell: tables.Cell, language: Language) -> str:
    """A number or a sentence, written as the library's tables write it."""
    return plain(Typesetter(Document(None, []), language).words(cell))


def _tile(fact: Fact, language: Language) -> Json:
    parts = {part: words(getattr(fact, part), language) for part in ("label", "value", "help")}
    return parts | {"key": fact.key, "help": parts["help"] or None}


def fit_view(fit: Fit, language: Language) -> Json:
    model = fit.model
    headline = [key for key, each in fit.statistics.listed().items() if each.headline]
    facts, table = summary.fit_facts(model).facts, summary.coefficient_table(model)
    of_reading = reading_codes(model.training_rows.source, model.design.recipe.columns.values())
    blocks: list[tables.Block] = [
        replace(table, footnotes=[*table.footnotes, *references([model], Labels())]),
        *summary.result_blocks(model, False)[1:],
        *event_tables(model),
        replace(summary.specification(model), title=Text("web.specification")),
        Heading(Text("web.in_words")),
        *results_paragraphs(model, Labels()),
    ]
    return {
        "view": view(Document(None, blocks), language),
        "headline": [_tile(fact, language) for fact in facts if fact.key in headline],
        "placed_notes": [_placed(note, fit, of_reading, language) for note in fit.notes],
        "terms": [term.label for term in model.formula.terms],
        "variables": predictors(model),
        "plots": {kind: Text(f"plots.{kind}").render(language) for kind in kinds_for(model)},
    }


def _placed(note: Note, fit: Fit, of_reading: set[str], language: Language) -> Json:
    """A note with the positions of the coefficients whose name, term or column it is about."""
    of_rows = note.code in ("rows_dropped", "rows_filtered", "zero_weights")
    about = set() if of_rows else set(note.about)
    model = fit.model
    coefficients = model.design.coefficients
    terms = {c.term for c in coefficients if c.term and c.term.label in about}
    columns = about - {c.name for c in coefficients} - {term.label for term in terms}
    terms |= {t for t in model.formula.terms if len(t.variables) == 1 and columns & {*t.columns}}
    rows = [i for i, c in enumerate(coefficients) if c.name in about or c.term in terms]
    single = len({coefficients[i].term for i in rows}) == 1
    of_data = of_rows or (note.code in of_reading and not single)
    return {**spoken(note, language), "rows": rows, "single_term": single, "of_data": of_data}


def forecast_view(forecast: Forecast, language: Language) -> Json:
    """The table, and its first row in large, with the response's own units before the model's."""
    model, columns = forecast.predictions.model, forecast.columns
    response = model.formula.response
    scales = {"original_": response.expression.columns[0], "": response.label}
    is_probability = model.estimate.mean_is(model.design) == "probability"
    heading = "web.probability" if is_probability else "web.predicted"
    event = "" if model.estimate.event is None else f" = {model.estimate.event}"
    level = f"{100 * model.options.level:.10g}"
    headline = []
    for prefix, label in scales.items():
        if f"{prefix}prediction" in columns:
            value, low, high = (
                tables.estimate(float(columns[prefix + key][0]))
                for key in ("prediction", "lower", "upper")
            )
            interval = Text("web.interval", level=level, low=low, high=high)
            headline.append(
                {
                    "label": Text(heading, response=label + event).render(language),
                    "value": words(value, language),
                    "interval": words(interval, language) if low.exists else None,
                }
            )
    notes = spoken(list(forecast.notes), language)
    return result_view(forecast, language) | {"headline": headline, "notes": notes}
