"""How a result was asked for: all that it takes to ask again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False)
class Origin:
    command: str
    formulas: tuple[str, ...] = ()
    data_name: str | None = None
    """`None` for a table in memory."""
    paths: tuple[Path, ...] = ()
    """The input files, which no output may replace."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those that differ from their defaults, by their names in the library."""
    holder: str | None = None
    """What made the fit, with these options, if `select`, `compare` or `from_sklearn` did."""
    position: int = 0
    """Of the fit among those of a comparison."""
