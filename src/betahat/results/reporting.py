"""`report`: a result, or several fits side by side, as a finished file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from betahat import tables
from betahat.commands import LanguageOption
from betahat.errors import OptionError
from betahat.messages import Text, worded_for
from betahat.model.model import Model
from betahat.options import changed, given_among, options_of
from betahat.output import PathLike
from betahat.results.base import Result
from betahat.results.fit import Fit
from betahat.results.reports.full import fit_report, models_report, with_fit, with_models
from betahat.results.reports.labels import names_in
from betahat.results.reports.look import Look
from betahat.results.reproduce import closing


def report(results: Result | Sequence[Fit], path: PathLike, **options: Any) -> Path:
    """Write a result, or several fits side by side, in the format that the suffix names.

    path: ends in `.html`, `.docx`, `.xlsx`, `.tex`, `.md`, `.png`, `.svg` or `.pdf`.
    """
    listed, known = _listed(results), options_of(Look, LanguageOption)
    given = given_among(options, known)
    origins = [result.origin for result in listed]
    target = tables.check_target(path, [file for origin in origins for file in origin.paths])
    look = replace(Look.of(given), extent=tables.extent_of(target))
    chosen = changed(given | {"labels": look.labels.names}, known)
    models = [model for result in listed for model in _models_in(result)]
    if models:
        look.labels.require_among({name for model in models for name in names_in(model)})
    document = look.applied(_document(listed, look), models)
    heading = [] if look.extent == "tables" else [tables.Heading(Text("report.reproducing"))]
    blocks = [*document.blocks, *heading, *closing(origins, target.name, chosen)]
    with worded_for("report"):
        return tables.write(replace(document, blocks=blocks), target, chosen.get("lang", "en"))


def _listed(results: object) -> Sequence[Result]:
    if isinstance(results, Result):
        return [results]
    if isinstance(results, list | tuple) and results and all(isinstance(r, Fit) for r in results):
        return results
    raise OptionError(Text("report.not_results"))


def _models_in(result: Result) -> list[Model]:
    fits = getattr(result, "fits", None)
    fits = fits if isinstance(fits, list | tuple) else [getattr(result, "fit", result)]
    return [fit.model for fit in fits if isinstance(fit, Fit)]


def _document(results: Sequence[Result], look: Look) -> tables.Document:
    fits = [result for result in results if isinstance(result, Fit)]
    if not fits:
        return _other_document(results[0], look)
    models = [fit.model for fit in fits]
    if len(fits) == 1:
        return fit_report(models[0], fits[0].notes, look)
    return models_report(models, [fit.notes for fit in fits], look)


def _other_document(result: Result, look: Look) -> tables.Document:
    if isinstance(fit := getattr(result, "fit", None), Fit):
        notes = list(dict.fromkeys([*result.notes, *fit.notes]))
        return with_fit(result.document(), fit.model, notes, look)
    if models := _models_in(result):
        return with_models(result.document(), models, look)
    return result.document()
