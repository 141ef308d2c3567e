"""Several models in one table, as a journal prints them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TypeVar

from betahat.design.columns import Coefficient
from betahat.errors import Note
from betahat.inference.estimates import has_errors, statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.statistics import Statistic
from betahat.results.reports.labels import Labels
from betahat.results.reports.papers import references, remarks
from betahat.results.reports.summary import (
    coefficient_cells,
    coefficient_row,
    marked,
    star_legend,
    stars_for,
)
from betahat.tables import Number, Row, Table, TableColumn, Words, count

Key = TypeVar("Key")


def side_by_side(models: Sequence[Model], labels: Labels, *, readable: bool, stars: bool) -> Table:
    """`readable` spells coefficients for those who know no formula language."""
    columns = [
        TableColumn(f"({number})", span=labels.event(model))
        for number, model in enumerate(models, 1)
    ]
    rows = [
        *_coefficient_rows(models, labels, readable, stars),
        *_text_rows(models, labels),
        *_statistic_rows(models, stars),
    ]
    said = [*_references(models, labels), *by_model([list(remarks(m, labels)) for m in models])]
    if any(map(has_errors, models)):
        said.insert(0, Text("report.errors_beneath"))
    return Table(
        [Text("paper.variable"), *columns],
        rows,
        title=Text("report.models"),
        footnotes=[*([said] if said else []), *([star_legend()] if stars else [])],
        key="models",
    )


def by_model(texts: Sequence[Sequence[Text]]) -> list[Text]:
    """Each model's messages once, with the models' numbers on those that not all of them share."""
    owners: dict[Text, list[str]] = {}
    for number, own in enumerate(texts, 1):
        for text in own:
            owners.setdefault(text, []).append(f"({number})")
    return [
        text
        if len(numbers) == len(texts)
        else Text("report.of_models", numbers=numbers, count=len(numbers), text=text)
        for text, numbers in owners.items()
    ]


def comparability(models: Sequence[Model]) -> list[Note]:
    """Why the fit statistics beneath the table cannot be compared, if they cannot."""
    notes = []
    if len({(m.data_name, m.nobs, m.tally.first_dropped, m.options.where) for m in models}) > 1:
        notes.append(Note("different_rows", Text("report.different_rows")))
    if len({model.formula.response.code for model in models}) > 1:
        notes.append(Note("different_responses", Text("report.different_responses")))
    return notes


def coefficient_key(coefficient: Coefficient) -> frozenset[object]:
    """a:b is b:a, but a level against another reference is another coefficient."""
    return frozenset(
        (coding.variable.code, coding.level(index) or index, coding.contrast and coding.level(-1))
        for coding, index in coefficient.parts
    )


def _references(models: Sequence[Model], labels: Labels) -> list[Text]:
    """One list for all models, unless they disagree about a factor."""
    chosen = {
        (labels.variable(coding.variable), coding.level(-1))
        for model in models
        for columns in model.design.layout
        for coding in columns.codings
        if coding.contrast
    }
    if len(dict(chosen)) == len(chosen):
        return references(models, labels)
    return by_model([references([model], labels) for model in models])


def _coefficient_rows(
    models: Sequence[Model], labels: Labels, readable: bool, stars: bool
) -> Iterator[Row]:
    known: dict[frozenset[object], Coefficient] = {}
    found: list[dict[frozenset[object], dict[str, Number]]] = []
    confounded = {c for m in models for c in compress(m.design.coefficients, m.estimate.confounded)}
    for model in models:
        found.append({})
        for coefficient, cells in coefficient_cells(model, stars=stars):
            key = coefficient_key(coefficient)
            known.setdefault(key, coefficient)
            found[-1][key] = cells
    for key, coefficient in sorted(known.items(), key=lambda item: len(item[0])):
        name: Words = labels.coefficient(coefficient) if readable else coefficient.name
        name = marked(name, coefficient in confounded)
        own = [cells.get(key, {}) for cells in found]
        errors = (cells.get("std_error") for cells in own)
        beneath = (e and Number(e.value, "estimate", parenthesized=True) for e in errors)
        yield coefficient_row(coefficient, [name, *(cells.get("estimate") for cells in own)])
        yield coefficient_row(coefficient, [None, *beneath])


def _text_rows(models: Sequence[Model], labels: Labels) -> Iterator[Row]:
    """What each model absorbs, its instruments and its clusters."""
    said = [dict(model.estimate.text_rows(model.design)) for model in models]
    for model, own in zip(models, said, strict=True):
        if model.options.clusters:
            own[Text("clustering.clustered_by")] = model.options.clusters
    for place, heading in enumerate(_in_their_order(said)):
        cells = [own.get(heading, ()) for own in said]
        words = (c if isinstance(c, Text) else ", ".join(map(labels.of, c)) or None for c in cells)
        yield Row([heading, *words], rule=not place)


def _in_their_order(lists: Iterable[Iterable[Key]]) -> list[Key]:
    """All keys once. One that earlier lists lack stands before the next that they have."""
    merged: list[Key] = []
    for own in lists:
        place = len(merged)
        for key in reversed([*own]):
            if key not in merged:
                merged.insert(place, key)
            place = merged.index(key)
    return merged


def _statistic_rows(models: Sequence[Model], stars: bool) -> Iterator[Row]:
    yield Row([Text("summary.nobs"), *(count(model.nobs) for model in models)], rule=True)
    found = [statistics(model).listed() for model in models]
    compared = {key: each for own in found for key, each in own.items() if each.compared}
    is_mixed = len({model.formula.response for model in models}) > 1
    for key in filter(compared.__contains__, _in_their_order(found)):
        each = compared[key]
        if is_mixed and key in ("aic", "bic"):
            continue
        cells = [_statistic_cell(own, key, stars) for own in found]
        yield Row([each.label, *cells])


def _statistic_cell(found: Mapping[str, Statistic], key: str, stars: bool) -> Number | None:
    if (each := found.get(key)) is None:
        return None
    test = found.get(each.tested_by or "")
    return Number(each.value, each.kind, stars=stars_for(test.value) if stars and test else 0)
