"""A data set at a glance: its first rows, and each column's kind, gaps and shape."""

import math
from itertools import pairwise
from typing import Any

import polars as pl

import betahat as bh
from betahat import demo, tables
from betahat.analyses.describe import ColumnDescription
from betahat.data.blocks import GapMarks, Kind
from betahat.data.cells.series import spelling
from betahat.formula import quote
from betahat.formula.expressions import literal
from betahat.messages import Language, Text
from betahat.web.views import Json, words
from betahat.web.workspace import Opened

DEMO_NAME = "bikes.csv"

_ROWS, _CELLS, _LONGEST_CELL = 50, 50_000, 80
_LEVEL_BARS = 16


def overview(opened: Opened, language: Language) -> Json:
    source, dataset = opened.source, opened.dataset
    table = opened.call(bh.describe).table
    first = next(source.originals()).head(max(5, min(_ROWS, _CELLS // dataset.columns)))
    is_demo = dataset.name == DEMO_NAME and list(source.names) == demo.demo_data().columns
    left_out = source.left_out
    columns = [
        {
            **_column(column, language),
            "sensible": column.kind is not None
            and column.name not in left_out
            and column.looks_like in (None, "categories"),
            "cells": _shown_cells(first[column.name]) if column.name in first else [],
        }
        for column in table.columns
    ]
    readable = [source.column(column.name) for column in table.columns if column.kind]
    of_reading = {note.code for note in source.notes(readable, GapMarks())}
    of_reading |= {"missing_marks", "missing_marks_in_text"}
    return {
        "columns": columns,
        "shown_rows": first.height,
        "how_read": source.how_read(),
        "notes": [note.to_dict(language) for note in table.notes if note.code in of_reading],
        "suggested_formula": demo.FORMULA if is_demo else None,
    }


def _column(column: ColumnDescription, language: Language) -> Json:
    as_number = column.kind is Kind.NUMBER
    levels = sorted(column.levels, key=lambda pair: float(pair[0]) if as_number else pair[0])
    return {
        "name": column.name,
        "quoted": quote(column.name),
        "kind": column.kind,
        "problem": column.problem and column.problem.render(language),
        "looks_like": column.looks_like,
        "gaps": column.gaps,
        "range": words(_range(column), language),
        "bars": [
            {"count": count, "label": words(Text("web.bar", of=of, count=count), language)}
            for of, count in _bars(column)
        ],
        "levels": [
            {"level": level, "literal": literal(float(level) if as_number else level)}
            for level, _ in levels
        ],
        "all_levels": len(levels) == column.distinct,
    }


def _range(column: ColumnDescription) -> Text | None:
    if column.distribution and column.kind in (Kind.NUMBER, Kind.DATE):
        return between(column.distribution.min, column.distribution.max, column.kind)
    if column.kind is None:
        return None
    return Text("web.levels", count=column.distinct) if column.distinct else None


def _bars(column: ColumnDescription) -> list[tuple[Any, int]]:
    found = column.distribution
    if found is None or column.kind not in (Kind.NUMBER, Kind.DATE):
        return list(column.levels[:_LEVEL_BARS])
    spans = (between(low, high, column.kind) for low, high in pairwise(found.edges))
    return list(zip(spans, found.counts, strict=True))


def between(low: float, high: float, kind: Kind) -> Text:
    return Text("web.between", low=brief(low, kind), high=brief(high, kind))


def brief(value: float, kind: Kind) -> str:
    """A value of a column, without the zeros that only line up a table."""
    if kind is Kind.DATE:
        return spelling(math.floor(value), kind)
    shown = str(tables.estimate(value))
    return shown if "e" in shown else shown.rstrip("0").removesuffix(".")


def _shown_cells(series: pl.Series) -> list[str]:
    return ["" if cell is None else str(cell)[:_LONGEST_CELL] for cell in series.to_list()]
