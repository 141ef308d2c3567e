"""The choices that, with a formula and data, determine a fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from betahat.errors import OptionError
from betahat.messages import Mention, Text
from betahat.options import OptionGroup, option

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
MISSING = ("drop", "impute", "error")
MAX_LAGS = 2000
MAX_WAYS = 6
SEARCH_PARTS = ("method", "criterion", "candidates", "path", "complete")


@dataclass(frozen=True)
class Options(OptionGroup):
    weights: str | None = option(column=True)
    vcov: str = option("classical", choices=COVARIANCES, placeholder="KIND")
    lags: int | None = option(limits=(0, MAX_LAGS))
    cluster: str | tuple[str, ...] | None = option(column=True, bare=True)
    unit: str | None = option(column=True)
    time: str | None = option(column=True)
    missing: str = option("drop", choices=MISSING, placeholder="RULE")
    standardize: bool = option(False)
    level: float = option(0.95, placeholder="SHARE")
    where: str | None = option(placeholder="CONDITION")
    searched: Mapping[str, str] | None = option(placeholder="PART=TEXT")
    """The record of the search that chose the terms on these rows, by `SEARCH_PARTS`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        if self.cluster is not None and self.vcov != "classical":
            raise OptionError(
                Text("fitting.cluster_and_vcov", vcov=Mention("vcov", self.vcov)), "cluster"
            )
        if len(self.clusters) > MAX_WAYS:
            raise OptionError(Text("clustering.too_many_ways", most=MAX_WAYS), "cluster")
        if self.time == "none":
            object.__setattr__(self, "time", None)
        if self.unit is not None and self.time is None:
            raise OptionError(Text("periods.unit_needs_time", unit=self.unit), "time")
        if self.lags is not None and self.vcov != "HAC":
            raise OptionError(Text("fitting.lags_need_hac"), "lags")
        if (searched := self.searched) is not None:
            if not (isinstance(searched, Mapping) and searched.keys() <= set(SEARCH_PARTS)):
                raise OptionError(Text("selection.bad_searched", parts=SEARCH_PARTS))
            record = {part: str(text) for part, text in searched.items()}
            object.__setattr__(self, "searched", record or {"method": "unknown"})

    @property
    def has_robust_errors(self) -> bool:
        return self.vcov != "classical" or self.cluster is not None

    @property
    def clusters(self) -> tuple[str, ...]:
        """The column of each way of clustering."""
        return (self.cluster,) if isinstance(self.cluster, str) else self.cluster or ()


def check_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise OptionError(Text("fitting.bad_level", level=str(level)), "level")
    return float(level)
