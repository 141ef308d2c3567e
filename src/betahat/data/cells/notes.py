"""Telling what was decided about the cells without asking."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from betahat.data.blocks import Column, GapMarks, Kind
from betahat.data.cells import levels
from betahat.data.cells.conversion import IN_DIGITS
from betahat.data.cells.kinds import ColumnReader
from betahat.data.cells.marks import gap_notes
from betahat.data.cells.notation import about_cell, about_unit
from betahat.data.cells.series import spelling
from betahat.data.cells.traits import Example, Trait
from betahat.errors import Note
from betahat.messages import Mention, Text, some

_MOST_LEVELS_WITHOUT_A_WORD = 8
# Columns that agree in these values of a note share that note.
_SHARED = ("decimal", "sign", "order", "labels", "strip", "levels", "fix")


def cell_notes(
    readers: Iterable[tuple[ColumnReader, Column]], columns: Sequence[Column], marks: GapMarks
) -> list[Note]:
    """One note for all the columns that were read alike, and the counts of gaps."""
    alike: dict[object, list[tuple[Text, str]]] = {}
    for reader, column in readers:
        for code, text in (*_about_labels(reader, column), *_about_cells(reader, column)):
            same = tuple(str(text.values.get(value)) for value in _SHARED)
            alike.setdefault((code, same), []).append((text, column.name))
    notes = []
    for (code, _), ((text, name), *later) in alike.items():  # type: ignore[misc]
        others = [name for _, name in later]
        told = Text("reading.same_format", note=text, columns=some(others)) if others else text
        notes.append(Note(code, told, (name, *others)))
    return notes + gap_notes(columns, marks)


def _about_labels(reader: ColumnReader, column: Column) -> Iterator[tuple[str, Text]]:
    labels, options, name = reader.declared.labels, reader.options, column.name
    if labels is None:
        return
    if column.kind is Kind.TEXT:
        if column.answers_only:
            said = {"labels": column.omitted, "keep": Mention("na", f"{name}=")}
            yield "labelled_gaps", Text("cells.only_answers", column=name, **said)
        elif labels.levels:
            yield "value_labels", Text("cells.value_labels", column=name)
        return
    gaps = {code: label for code, label in reader.non_answers.items() if code not in column.kept}
    kept = {**labels.gaps, **labels.doubtful}.items() - reader.non_answers.items()
    for code, pairs in (("labelled_gaps", gaps.items()), ("labelled_codes", kept)):
        if shown := [f"{c} = {label}" for c, label in sorted(pairs) if c not in options.na]:
            yield code, Text(f"cells.{code}", column=name, labels=shown)
    if not (labels.levels or labels.gaps or labels.doubtful):
        yield "partly_labelled", Text("cells.partly_labelled", column=name, label=labels.example)


def _about_cells(reader: ColumnReader, column: Column) -> Iterator[tuple[str, Text]]:
    name, options, evidence = column.name, reader.options, reader.evidence
    conversion, first = reader.conversion(column), evidence.first
    found = conversion.column

    def told(code: str, example: Example, **values: object) -> tuple[str, Text]:
        read: Any = conversion.cells(pl.Series([example.cell]), Counter())
        value = spelling(read[0], Kind.DATE) if column.kind is Kind.DATE else f"{read[0]:.15g}"
        return code, about_cell(f"cells.{code}", name, example, value=value, **values)

    if column.kind is Kind.TEXT:
        if conversion.merged and reader.twins:
            twins = some([" = ".join(group) for group in reader.twins], 5)
            yield "case_merged", Text("cells.case_merged", column=name, levels=twins)
        if not reader.declared.has_categories and len(reader.levels) > _MOST_LEVELS_WITHOUT_A_WORD:
            measured = levels.with_one_unit(reader.levels)
            if len(measured) > _MOST_LEVELS_WITHOUT_A_WORD:
                yield "unit_in_levels", about_unit("cells.unit_in_levels", name, measured)
    elif column.kind is Kind.DATE:
        if found.dates in IN_DIGITS and not options.kind:
            yield told("periods", evidence.signs[""])
        for example in (example for months, example in evidence.lengths.items() if months):
            yield told("periods", example)
        if found.dates not in (None, *IN_DIGITS) and not options.dates:
            order = Text(f"reading.order_{found.dates}")
            yield "date_order", Text("reading.date_order", column=name, order=order)
        if found.century:
            years = evidence.short_years[found.dates or "ymd"]
            placed = [found.century + (year - found.century) % 100 for year in years]
            ends = {"first": min(placed), "last": max(placed), "order": str(placed)}
            yield "two_digit_years", Text("cells.two_digit_years", column=name, **ends)
    elif column.kind is Kind.NUMBER and not found.labelled:
        if Trait.DATE_IN_DIGITS in first and not options.kind:
            example, fix = first[Trait.DATE_IN_DIGITS], Mention("read_as", f"{name}=date")
            yield "dates_as_numbers", about_cell("cells.dates_as_numbers", name, example, fix=fix)
        if found.unit in ("hours", "days"):
            code = "time_in_hours" if found.unit == "hours" else "duration_in_days"
            yield code, about_cell(f"cells.{code}", name, Example(""))
        if conversion.factor:
            units = {
                "sign": Text(f"cells.unit_{column.unit}"),
                "found": Text(f"cells.unit_{found.unit}"),
            }
            yield "unit_converted", Text("cells.unit_converted", column=name, **units)
        marked = [
            Trait.COMMA,
            Trait.COMMA_OR_GROUP,
            *[Trait.POINT_OR_GROUP] * (found.decimal == ","),
        ]
        shown = next((first[trait] for trait in marked if trait in first), None)
        if shown and not options.decimal:
            yield told("number_format", shown, decimal=found.decimal)
        if Trait.SCALED in first:
            yield told("amounts_scaled", first[Trait.SCALED])
        elif sign := next(iter(evidence.signs), ""):
            yield told("sign_dropped", evidence.signs[sign], sign=sign)
