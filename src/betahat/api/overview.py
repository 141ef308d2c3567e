"""A data set at a glance: each column's kind, gaps and shape, and what a prediction needs of it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from betahat import demo, tables
from betahat.analyses.describe.description import ColumnDescription, Distribution
from betahat.api import outline
from betahat.api.description import Description
from betahat.data.blocks import Codes, Column, GapMarks, Kind, Source
from betahat.data.cells.series import for_python, spelling
from betahat.data.files.opening import open_file
from betahat.data.files.source import FileSource
from betahat.data.options import Reading, for_column
from betahat.data.sources import with_options
from betahat.data.table.rows import FIGURE
from betahat.design.derivation import read_step
from betahat.design.derived import with_derived
from betahat.design.levels import label
from betahat.errors import DataError, FormulaError
from betahat.formula import Name, quote
from betahat.formula.functions import function_of, unwrapped
from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.horizon import time_of
from betahat.model.model import Model
from betahat.model.predictor import ranges
from betahat.passes.engine import Dataset, LocalEngine

__all__ = ["FileSource", "Source"]

Json = dict[str, Any]

DEMO_NAME = "bikes.csv"
ROWS_SHOWN = 50
_GRID_WIDTH, _LONGEST_CELL = 150, 200
_LEVEL_BARS = 16
# Whole numbers that are all larger, such as prices, gain nothing from a model of counts.
_SMALL_COUNT = 100
_MOST_LEVELS = 500


def open_upload(path: Path, reading: Mapping[str, Any], name: str) -> FileSource:
    """The file at `path`, which messages and reports call `name`."""
    return open_file(path, Reading.of(reading), name)


def with_columns(file: FileSource, reading: Mapping[str, Any]) -> Source:
    """The file with the derived columns of a reading, once all their rows have a value or a gap."""
    source = with_derived(file, Reading.of(reading).derive)
    derived = [source.column(name) for name in source.definitions]
    Dataset(source, LocalEngine()).reduce(derived, lambda block, offset: block.size)
    return source


def require_columns(source: Source, reading: Mapping[str, Any]) -> None:
    """Refuse an option that names no column, which would fail every later request."""
    with_options(source, Reading.of(reading))


def still_applying(file: FileSource, option: str, entries: Any, derived: Iterable[str]) -> Any:
    """The entries of an option of reading whose columns the file has."""
    if option == "derive":
        return _still_derivable(file, entries)
    # The other options name a column alone, where these have `column=value`.
    suffix = "" if option in ("na", "strip", "read_as") else "="
    names = [*file.names, *derived, "none"] if option == "frequency" else file.names
    return [each for each in entries if any(for_column([each + suffix], name) for name in names)]


def _still_derivable(file: FileSource, definitions: Mapping[str, str]) -> dict[str, str]:
    """Those whose columns the file has, and whose names it leaves free."""
    kept: dict[str, str] = {}
    for name, text in definitions.items():
        with suppress(FormulaError):
            read_step(name, text, (*file.names, *kept))
            kept |= {} if name in file.names else {name: text}
    return kept


def overview(description: Description, source: Source, file: FileSource) -> Json:
    table, left_out = description.table, source.left_out
    is_demo = source.name == DEMO_NAME and list(file.names) == demo.demo_data().columns
    columns = [
        {
            **_column(column),
            "sensible": column.kind is not None
            and column.name not in left_out
            and column.looks_like in (None, "categories"),
            "label": source.labels.get(column.name),
            "has_codes": bool(column.kind and source.column(column.name).codes),
            "unanswered": _unanswered(source.column(column.name)) if column.kind else [],
            "ends": _ends(column, source),
        }
        for column in table.columns
    ]
    readable = [source.column(column.name) for column in table.columns if column.kind]
    of_reading = reading_codes(source, readable)
    return {
        "columns": columns,
        "has_grid": file.how_read().get("header") is not None,
        "how_read": file.how_read() | {"frequency": source.frequency, "weights": source.weights},
        "notes": [note for note in table.notes if note.code in of_reading],
        "suggested_formula": demo.FORMULA if is_demo else None,
    }


def reading_codes(source: Source, columns: Iterable[Column]) -> set[str]:
    """The codes of the notes that say how these columns were read."""
    codes = {note.code for note in source.notes(list(columns), GapMarks())}
    return codes | {"missing_marks", "missing_marks_in_text"}


def _column(column: ColumnDescription) -> Json:
    return {
        "name": column.name,
        "quoted": quote(column.name),
        "kind": column.kind,
        "problem": column.problem and DataError(column.problem),
        "looks_like": column.looks_like,
        "gaps": column.gaps,
        "distinct": column.distinct,
        "is_count": _may_be_count(column),
        "has_times": _has_times(column),
        "range": _range(column),
        "bars": [{"count": n, "label": Text("web.bar", of=of, count=n)} for of, n in _bars(column)],
    }


def _ends(column: ColumnDescription, source: Source) -> tuple[float, float] | None:
    """The least and the greatest value of a column that can be an item of a scale."""
    if column.kind is Kind.NUMBER and column.distribution:
        return column.distribution.min, column.distribution.max
    codes = source.column(column.name).codes if column.kind else ()
    answers = [code for code in codes if code is not None]
    return (min(answers), max(answers)) if answers else None


def _unanswered(column: Column) -> list[str]:
    return [level for level in column.unanswered if level in column.order]


def _may_be_count(column: ColumnDescription) -> bool:
    """By its summary alone, since this only decides what the page offers."""
    found = column.distribution
    if found is None or column.kind is not Kind.NUMBER or column.distinct == 2:
        return False
    has_room = (column.distinct or 0) <= found.max - found.min + 1
    return 0 <= found.min < _SMALL_COUNT and has_room and _seems_whole(found)


def _has_times(column: ColumnDescription) -> bool:
    """Whether dates have times of day: an end is not at midnight, or they outnumber the days."""
    if column.kind is not Kind.DATE or (found := column.distribution) is None:
        return False
    days = found.max - found.min + 1
    return bool(found.min % 1 or found.max % 1 or (column.distinct or column.count or 0) > days)


def _seems_whole(found: Distribution) -> bool:
    # A quartile of whole numbers lies a whole number of quarters between two of them.
    parts = found.min, found.max, 4 * found.q1, 4 * found.median, 4 * found.q3
    return all(float(part).is_integer() for part in parts)


def _range(column: ColumnDescription) -> Text | None:
    if column.distribution and column.kind in (Kind.NUMBER, Kind.DATE):
        return _between(column.distribution.min, column.distribution.max, column.kind)
    if column.kind is None:
        return None
    return Text("web.levels", count=column.distinct) if column.distinct else None


def _bars(column: ColumnDescription) -> list[tuple[Any, int]]:
    found = column.distribution
    if found is None or column.kind not in (Kind.NUMBER, Kind.DATE):
        return list(column.levels[:_LEVEL_BARS])
    spans = (_between(low, high, column.kind) for low, high in pairwise(found.edges))
    return list(zip(spans, found.counts, strict=True))


def _between(low: float, high: float, kind: Kind) -> Text:
    return Text("web.between", low=_brief(low, kind), high=_brief(high, kind))


def _brief(value: float, kind: Kind) -> str:
    """A value of a column, without the zeros that only line up a table."""
    if kind is Kind.DATE:
        return spelling(math.floor(value), kind)
    shown = str(tables.estimate(value))
    return shown if "e" in shown else shown.rstrip("0").removesuffix(".")


def _shown(cell: Any) -> str:
    text = "" if cell is None else str(cell)[:_LONGEST_CELL]
    return text.removesuffix(".0") if isinstance(cell, float) else text


def cells(source: Source, start: int, count: int, names: Sequence[str] | None = None) -> Json:
    """Rows as the file has them, from the one that `row()` calls `start`."""
    rows: list[tuple[str, ...]] = []
    skipped, columns = max(start - 1, 0), []
    for piece in source.originals():
        columns = piece.columns if names is None else [n for n in names if n in piece.columns]
        wanted = piece.slice(skipped, count - len(rows))
        derived = wanted.select(list(source.definitions))
        wanted = wanted.with_columns(c.round_sig_figs(6) for c in derived if c.dtype.is_float())
        shown = [map(_shown, for_python(wanted[name]).to_list()) for name in columns]
        rows += zip(*shown, strict=True) if columns else [()] * wanted.height
        skipped = max(skipped - piece.height, 0)
        if len(rows) == count:
            break
    return {"start": start, "columns": columns, "rows": rows}


def grid(source: FileSource, start: int) -> Json:
    """The file's own rows from this number on, each with what it was taken for."""
    rows = [
        row._asdict() | {"cells": list(map(_shown, row.cells[:_GRID_WIDTH]))}
        for row in source.grid(start, ROWS_SHOWN)
    ]
    return {"rows": rows, "header": source.how_read().get("header"), "total": source.last_line}


def predictors(model: Model) -> list[Json]:
    """For the pickers of adjusted means, slopes and labels."""
    formula, ties = model.formula, model.design.recipe.ties
    found, computed, curved = dict[str, Json](), dict[str, list[str]](), set[str]()
    for variable in formula.variables:
        partners = (v for t in formula.terms if variable in t.variables for v in t.variables)
        is_factor, names = model.design.levels(variable) is not None, ties.behind(variable)
        found[variable.label] = {
            "columns": variable.expression.columns,
            "is_factor": is_factor,
            "crossed_with": [*{v.label: 0 for v in partners if v != variable}],
        }
        steps = [function_of(part) for part in ties.parts(variable) if part.operands]
        if steps and not is_factor and [ties.columns[n].kind for n in names] == [Kind.NUMBER]:
            computed.setdefault(names[0], []).append(variable.label)
            curved.update(names[0] for step in steps if not step.rescales)
    for name, curves in ((name, own) for name, own in computed.items() if name in curved):
        # Along a curve the slope depends on the column itself, which is then one more moderator.
        others = [o for each in curves for o in found[each]["crossed_with"] if o not in curves]
        new = {"columns": [name], "is_factor": False, "crossed_with": []}
        own = found.setdefault(quote(name), new)
        own["crossed_with"] = [*dict.fromkeys([*own["crossed_with"], *others, quote(name)])]
    return [{"label": text, **each} for text, each in found.items()]


def prediction_form(model: Model, description: Description) -> Json:
    """The columns that a prediction needs, and which other choices suit the model."""
    recipe = model.design.recipe
    return {
        "inputs": _prediction_inputs(model, description),
        "has_horizon": list(recipe.predictors) == [time_of(recipe)],
        "has_interval_kinds": model.estimate.has_prediction_interval,
    }


def _prediction_inputs(model: Model, description: Description) -> list[Json]:
    """Each with its levels or range, and a typical value."""
    recipe, known, levels = model.design.recipe, ranges(model), _levels(model)
    described = {column.name: column for column in description.table.columns}
    weights = [] if model.options.weights is None else [model.options.weights]
    names = [name for term in model.formula.absorbed for name in term.columns]
    # The levels of one training row are sure to have effects, and to be connected.
    absorbed = model.reduce(partial(_first_row, names))[0] if names else {}
    found = []
    for name in dict.fromkeys([*recipe.predictors, *weights]):
        kind, own = recipe.columns[name].kind, described.get(name)
        entry: Json = {"name": name, "kind": kind, "levels": None, "range": None, "typical": ""}
        if name in absorbed:
            entry["typical"] = label(absorbed[name], kind)
            if own and own.distinct and own.distinct <= _MOST_LEVELS and model.rows:
                (listed,) = outline.levels(model.rows.source, [name])
                entry["levels"] = listed and [each["level"] for each in listed]
        elif counts := levels.get(name):
            entry["levels"] = list(counts) if len(counts) <= _MOST_LEVELS else None
            entry["typical"] = max(counts, key=counts.__getitem__)
        elif own is None:
            # A lag is no column of the data, and is typed in as its value.
            if ends := known.get(name):
                middle, is_whole = (ends.low + ends.high) / 2, not (ends.low % 1 or ends.high % 1)
                typical = _brief(middle // 1 if is_whole else middle, kind)
                entry |= {"range": _between(ends.low, ends.high, kind), "typical": typical}
        elif spread := own.distribution:
            low, high = (
                (known[name].low, known[name].high) if name in known else (spread.min, spread.max)
            )
            middle = spread.median // 1 if _seems_whole(spread) else spread.median
            typical = _brief(min(max(middle, low), high), kind)
            entry |= {"range": _between(low, high, kind), "typical": typical}
        elif own.levels:
            answers = _answers(recipe.columns[name])
            commonest = sorted(own.levels, key=lambda pair: -pair[1])
            typical = next((answers[k] for k, _ in commonest if k in answers), commonest[0][0])
            entry |= {"levels": [*answers.values()] or None, "typical": typical}
        found.append(entry)
    return found


def _answers(column: Column) -> dict[str, str]:
    """How to type each value label. Among codes, a label such as 10 would pass for a code."""
    return {
        own: label(code, Kind.NUMBER)
        if column.kind is Kind.NUMBER and FIGURE.fullmatch(own)
        else own
        for own, code in column.numbered.items()
        if own not in column.unanswered
    }


def _first_row(names: Sequence[str], rows: FittedRows) -> list[dict[str, Any]]:
    cells = {name: rows.frame[name] for name in names}
    return [{n: c.labels[c.codes[0]] if isinstance(c, Codes) else c[0] for n, c in cells.items()}]


def _levels(model: Model) -> dict[str, Mapping[str, int]]:
    """The training rows of each level, for the columns whose own cells are a factor's levels."""
    cells = {v.code: unwrapped(v.expression) for v in model.design.recipe.factors}
    levels = model.design.learned.levels
    return {own.name: levels[code] for code, own in cells.items() if isinstance(own, Name)}
