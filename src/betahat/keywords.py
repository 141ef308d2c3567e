"""The keywords behind `**options`, for type checkers and editors.

`python tests/project/test_keywords.py` writes this file from the declared options.
"""

from typing import Any, TypedDict


class ReadingKeywords(TypedDict, total=False):
    encoding: Any
    separator: Any
    decimal: str | None
    sheet: Any
    case: str | None
    na: Any
    dates: str | None
    codes: Any
    read_as: Any
    strip: Any
    dash: str | None
    frequency: Any
    header: Any
    range: Any
    totals: str | None
    skip_rows: Any
    keep_rows: Any
    fill_down: Any
    quote: Any
    derive: Any
    engine: str | None
    scheduler: Any


class ModelKeywords(ReadingKeywords, total=False):
    weights: Any
    vcov: str | None
    lags: int | None
    cluster: Any
    unit: Any
    missing: str | None
    standardize: bool | None
    level: float | None
    where: Any
    searched: Any
    ml: bool | None
    family: str | None
    link: str | None
    event: Any
    trials: Any
    firth: bool | None
    cut: float | None
    penalty: str | None
    mix: float | None
    strength: Any


class FitKeywords(ModelKeywords, total=False):
    time: Any


class ReportKeywords(TypedDict, total=False):
    style: str | None
    labels: Any
    digits: int | None
    stars: bool | None
    star_levels: Any
    keep: Any
    drop: Any
    bare: bool | None
    lang: str | None


class DescribeKeywords(ReadingKeywords, total=False):
    columns: Any


class Table1Keywords(ReadingKeywords, total=False):
    where: Any
    by: Any


class ReliabilityKeywords(ReadingKeywords, total=False):
    where: Any


class LoadingsKeywords(ReadingKeywords, total=False):
    where: Any
    components: int | None


class CorrelateKeywords(ReadingKeywords, total=False):
    where: Any
    method: str | None
    listwise: bool | None
