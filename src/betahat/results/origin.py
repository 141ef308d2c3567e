"""How a result was asked for: all that it takes to ask again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from betahat.data.blocks import Source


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
    variants: tuple[Mapping[str, Any], ...] = ()
    """Each formula's own options, where compared fits differ in them."""
    trend: str | None = None
    """The date by which a search held out its latest rows unasked."""
    model: "Origin | None" = None
    """For predictions, the origin of the fit. The data and the options are then the new rows'."""
    group: Mapping[str, Any] | None = None
    """For one group's fit: its `labels`, and the `formula`, `by` and `where` of all the groups."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The data's columns, each with the label that the file gives it, or else an empty one."""

    def forecast(self, source: Source, **options: Any) -> "Origin":
        """The origin of this fit's predictions for new rows."""
        kept = {k: v for k, v in options.items() if v is not None and k != "scheduler"}
        paths = (*source.paths, *self.paths)
        return Origin("predict", (), source.name, paths, kept, model=self, columns=self.columns)
