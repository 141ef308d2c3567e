"""`report`: a result, fits side by side, or a chapter of results, as a finished file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from betahat import tables
from betahat.commands import LanguageOption
from betahat.errors import OptionError
from betahat.keywords import ReportKeywords
from betahat.messages import Text, worded_for
from betahat.model.model import Model
from betahat.options import changed, given_among, options_of
from betahat.output import PathLike
from betahat.results.base import Result
from betahat.results.fit import Fit
from betahat.results.plotting import PlotResult
from betahat.results.prediction import Forecast
from betahat.results.reports.appendix import with_appendix
from betahat.results.reports.full import fit_report, models_report, with_fit
from betahat.results.reports.labels import names_in
from betahat.results.reports.look import Look
from betahat.results.reports.summary import starred_at
from betahat.results.reproduce import closing


def report(
    results: Result | Sequence[Result], path: PathLike, **options: Unpack[ReportKeywords]
) -> Path:
    """Write a result in the format that the suffix names.

    results: several fits are set side by side. A list with any other result makes a chapter, whose
        tables and figures are numbered throughout; its style is `apa` unless another is given.
    path: ends in `.html`, `.docx`, `.xlsx`, `.tex`, `.md`, `.png`, `.svg` or `.pdf`.
    """
    listed, known = _listed(results), options_of(Look, LanguageOption)
    given = given_among(options, known)
    origins = [result.origin for result in listed]
    target = tables.check_target(path, [file for origin in origins for file in origin.paths])
    is_chapter = len(listed) > 1 and not all(isinstance(result, Fit) for result in listed)
    look = Look.of({"style": "apa" if is_chapter else None} | given)
    look = replace(look, extent=tables.extent_of(target), in_chapter=is_chapter)
    if look.bare:
        if target.suffix.lower() != ".tex":
            raise OptionError(Text("shown.bare_is_latex"), "bare")
        look = replace(look, extent="tables")
    chosen = changed(given | {"labels": look.labels.names}, known)
    if is_chapter and "style" in given:
        chosen["style"] = look.style
    names = {name for origin in origins for name in origin.columns}
    names.update(name for each in listed for model in _models_in(each) for name in names_in(model))
    if names:
        look.labels.require_among(names)
    document = _chapter(listed, look) if is_chapter else labelled_document(listed, look)
    ending = closing(origins, target.name, chosen)
    if look.extent == "tables":
        document = replace(document, blocks=[*document.blocks, *ending], bare=look.bare)
    else:
        document = with_appendix(document, ending)
    with worded_for("report"):
        return tables.write(document, target, chosen.get("lang", "en"))


def labelled_document(results: Sequence[Result], look: Look) -> tables.Document:
    """Of one result, or of fits side by side."""
    declared = {name: label for each in results for name, label in each.origin.columns.items()}
    look = replace(look, labels=look.labels.over(declared))
    models = [model for result in results for model in _models_in(result)]
    with starred_at(look.star_levels):
        return look.applied(_document(results, look), models)


def _chapter(results: Sequence[Result], look: Look) -> tables.Document:
    blocks: list[tables.Block] = []
    told: set[str] = set()
    model: Model | None = None
    numbers, title = count(1), None
    for result in results:
        section = labelled_document([result], look)
        earlier, model = model, _only_model(result)
        is_same_model = model is not None and model is earlier and not isinstance(result, Fit)
        fits_heading = isinstance(result, PlotResult | Forecast) or str(section.title) == str(title)
        continues = is_same_model and fits_heading
        if section.title and not continues:
            title = section.title
            heading = Text("report.section", number=next(numbers), title=title)
            blocks.append(tables.Heading(heading))
        for block in section.blocks:
            # A note about the data comes with every result, but each model has its own warnings.
            if isinstance(block, tables.Notes) and block.title == tables.Notes.title:
                block = replace(block, notes=[n for n in block.notes if str(n) not in told])
                told.update(map(str, block.notes))
            is_specification = isinstance(block, tables.Facts) and block.key == "specification"
            if not (isinstance(block, tables.Heading) or (is_specification and continues)):
                blocks.append(block)
    return tables.Document(Text("report.chapter"), blocks, style=look.style, digits=look.digits)


def _only_model(result: Result) -> Model | None:
    models = _models_in(result)
    return models[0] if len(models) == 1 else None


def _listed(results: object) -> Sequence[Result]:
    listed: Any = results if isinstance(results, list | tuple) else [results]
    if listed and all(isinstance(result, Result) for result in listed):
        return list(listed)
    raise OptionError(Text("report.not_results"))


def _models_in(result: Result) -> list[Model]:
    """Those that it holds, alone or as fits."""
    if isinstance(result, Forecast):
        return [result.predictions.model]
    held = [each for v in vars(result).values() for each in (v if isinstance(v, list) else [v])]
    models = (each.model if isinstance(each, Fit) else each for each in held)
    return [model for model in models if isinstance(model, Model)]


def _document(results: Sequence[Result], look: Look) -> tables.Document:
    first = results[0]
    if len(results) > 1:
        models = [model for result in results for model in _models_in(result)]
        return models_report(models, [result.notes for result in results], look)
    if isinstance(first, Fit):
        return fit_report(first.model, first.notes, look)
    if isinstance(fit := getattr(first, "fit", None), Fit):
        notes = list(dict.fromkeys([*first.notes, *fit.notes]))
        return with_fit(first.document(), fit.model, notes, look)
    return first.report_document(look)
