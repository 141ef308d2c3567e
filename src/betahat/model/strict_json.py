"""Records as strict JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import polars as pl

from betahat.errors import Note
from betahat.messages import Language, Text


def plain(value: Any, language: Language = "en") -> Any:
    """Dataclasses, arrays and messages as dicts, lists and strings; NaN and infinity as `None`."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value.astype(object), None).tolist()  # type: ignore[call-overload]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biu":
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Text):
        return value.render(language)
    if isinstance(value, Note):
        return value.to_dict(language)
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name), language) for f in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item, language) for key, item in value.items()}
    if isinstance(value, list | tuple | pl.Series):
        return [plain(item, language) for item in value]
    return str(value)


def records(columns: Mapping[str, Any], language: Language = "en") -> list[dict[str, Any]]:
    """Columns of equal length as a list of rows."""
    cells = [plain(column, language) for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
