"""The library's documents as a page shows them: HTML, and plots for Plotly."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from betahat import plots, tables
from betahat.errors import Note
from betahat.messages import Language, Text, some
from betahat.model.model import Model
from betahat.model.notes import level_name
from betahat.results.base import Result
from betahat.results.checking import Checks
from betahat.results.figures.kinds import kinds_for
from betahat.results.fit import Fit
from betahat.results.reports import summary
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import results_paragraphs
from betahat.results.reports.papers import is_selected
from betahat.tables import Document, Fact, Heading, Picture
from betahat.tables.typeset import Typesetter, plain

Json = dict[str, Any]


def view(document: Document, language: Language) -> list[Json]:
    """Each block as `{key, html}`, or as `{figure}`."""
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
        shown.append({"key": getattr(block, "key", type(block).__name__.lower()), "html": html})
    return shown


def result_view(result: Result, language: Language) -> Json:
    return {"view": view(result.document(), language)}


def checks_view(result: Checks, language: Language) -> Json:
    titles = {
        name: {
            "name": Text(f"checks.name_{name}").render(language),
            "verdict": Text(f"checks.verdict_{check.verdict}").render(language),
            "advice": words(check.advice, language),
        }
        for name, check in result.checks.items()
    }
    return result_view(result, language) | {"titles": titles}


def suggestions_view(result: Result, language: Language) -> Json:
    def gain(found: Json) -> str:
        before, after = (tables.estimate(found[key]) for key in ("rmse_before", "rmse_after"))
        return words(Text("web.gain", before=before, after=after), language)

    gains = [gain(found) for found in result.to_dict(language)["suggestions"]]
    return result_view(result, language) | {"gains": gains}


def words(cell: tables.Cell, language: Language) -> str:
    """A number or a sentence, written as the library's tables write it."""
    return plain(Typesetter(Document(None, []), language).words(cell))


def tiles(facts: Sequence[Fact], language: Language) -> list[Json]:
    return [
        {
            "key": fact.key,
            "label": words(fact.label, language),
            "value": words(fact.value, language),
            "help": words(fact.help, language) or None,
        }
        for fact in facts
    ]


def fit_view(fit: Fit, language: Language) -> Json:
    model = fit.model
    headline = [key for key, each in fit.statistics.listed().items() if each.headline]
    facts = summary.fit_facts(model).facts
    blocks: list[tables.Block] = [
        replace(summary.coefficient_table(model), footnotes=_references(model)),
        *summary.result_blocks(model, False)[1:],
        replace(summary.specification(model), title=Text("web.specification")),
        Heading(Text("web.in_words")),
        *results_paragraphs(model, Labels(), selected=is_selected(model)),
    ]
    return {
        "view": view(Document(None, blocks), language),
        "headline": tiles([fact for fact in facts if fact.key in headline], language),
        "placed_notes": [_placed(note, model, language) for note in fit.notes],
        "terms": [term.label for term in model.formula.terms],
        "variables": _variables(model),
        "plots": {kind: Text(f"plots.{kind}").render(language) for kind in kinds_for(model)},
    }


def _references(model: Model) -> list[Text]:
    """What the rows of a factor's levels are differences from."""
    design = model.design
    contrasted = [
        v for v in design.recipe.factors if any(f"{v.label}[T." in n for n in design.names)
    ]
    levels = [level_name(v.expression, (design.levels(v) or [""])[0]) for v in contrasted]
    return [Text("web.references", levels=some(levels))] if levels else []


def _placed(note: Note, model: Model, language: Language) -> Json:
    """A note with the positions of the coefficients whose name, term or column it is about."""
    of_rows = note.code in ("rows_dropped", "rows_filtered", "zero_weights")
    about = set() if of_rows else set(note.about)
    coefficients = model.design.coefficients
    terms = {c.term for c in coefficients if c.term and c.term.label in about}
    columns = about - {c.name for c in coefficients} - {term.label for term in terms}
    terms |= {t for t in model.formula.terms if len(t.variables) == 1 and columns & {*t.columns}}
    rows = [i for i, c in enumerate(coefficients) if c.name in about or c.term in terms]
    single = len({coefficients[i].term for i in rows}) == 1
    return {
        **note.to_dict(language),
        "rows": rows,
        "single_term": single,
        "of_rows": of_rows,
    }


def _variables(model: Model) -> list[Json]:
    """The predictors, for the pickers of adjusted means, slopes and labels."""
    found = []
    for variable in model.formula.variables:
        levels = model.design.levels(variable)
        partners = [t.variables for t in model.formula.terms if variable in t.variables]
        found.append(
            {
                "label": variable.label,
                "columns": variable.expression.columns,
                "is_factor": levels is not None,
                "crossed_with": [*{v.label: 0 for vs in partners for v in vs if v != variable}],
            }
        )
    return found
