"""What every check returns, and what the checks have in common."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from betahat.messages import Text
from betahat.model.model import Model

# Each check alarms at this level and only at an effect of some size, so that all of them together
# stay quiet on nearly every correct model.
ALARM_LEVEL = 0.01


@dataclass(frozen=True)
class Remedy:
    """What to fit next: the same call with these options, or with this formula."""

    options: Mapping[str, Any] = field(default_factory=dict)
    formula: str | None = None


@dataclass(frozen=True, eq=False)
class Check:
    """`effect` is the size of the fault, on a scale that does not grow with the rows."""

    verdict: Literal["ok", "warning", "skipped"]
    message: Text
    _: KW_ONLY
    statistic: float = math.nan
    df: int | None = None
    p_value: float = math.nan
    effect: float = math.nan
    advice: Text | None = None
    remedy: Remedy | None = None
    terms: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sentences(self) -> Text:
        if self.advice is None:
            return self.message
        return Text("checks.both", first=self.message, second=self.advice)


def has_robust_errors(model: Model) -> bool:
    return model.covariance.kind != "classical"


def row_names(model: Model, positions: Any) -> list[Any]:
    return model.training_rows.source.row_labels(positions)
