"""The choices that, with a formula and data, determine a fit."""

from dataclasses import dataclass
from numbers import Integral, Real

from betahat.errors import OptionError, require_choice
from betahat.messages import Text

COVARIANCES = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
MISSING = ("drop", "impute", "error")
MAX_LAGS = 2000


@dataclass(frozen=True)
class Options:
    weights: str | None = None
    vcov: str = "classical"
    lags: int | None = None
    cluster: str | None = None
    missing: str = "drop"
    standardize: bool = False
    level: float = 0.95
    where: str | None = None

    def __post_init__(self) -> None:
        require_choice("vcov", self.vcov, COVARIANCES)
        require_choice("missing", self.missing, MISSING)
        require_choice("standardize", self.standardize, (True, False))
        check_level(self.level)
        if self.cluster is not None and self.vcov != "classical":
            raise OptionError(Text("fitting.cluster_and_vcov", vcov=self.vcov))
        if self.lags is not None and self.vcov != "HAC":
            raise OptionError(Text("fitting.lags_need_hac"))
        if self.lags is not None and not (
            isinstance(self.lags, Integral) and 0 <= self.lags <= MAX_LAGS
        ):
            raise OptionError(Text("fitting.bad_lags", lags=str(self.lags), limit=MAX_LAGS))


def check_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise OptionError(Text("fitting.bad_level", level=str(level)))
    return float(level)
