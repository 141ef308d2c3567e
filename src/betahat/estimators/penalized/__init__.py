"""Ridge, lasso and elastic net: coefficients shrunk towards zero, so that they predict better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

from betahat.errors import OptionError
from betahat.estimators.glm import LINKS_OF, Generalized
from betahat.messages import Mention, Text
from betahat.options import option

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows

FAMILIES = ("gaussian", "binomial", "poisson", "quasipoisson")
_MIXES = {"ridge": 0.0, "lasso": 1.0, "elastic": 0.5}


@dataclass(frozen=True)
class Penalized(Generalized):
    name = "penalized"

    penalty: str | None = option(choices=tuple(_MIXES), placeholder="KIND")
    mix: float | None = option(limits=(0, 1), placeholder="SHARE")
    strength: float | str = option("cv", placeholder="VALUE")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family not in FAMILIES or self.link != LINKS_OF[self.family][0] or self.firth:
            raise OptionError(Text("penalized.bad_family"))
        if self.cut is not None:
            raise OptionError(Text("fitting.foreign_option", option=Mention("cut")))
        if self.mix is not None and self.penalty != "elastic":
            raise OptionError(Text("penalized.mix_needs_elastic"))
        strength: Any = self.strength
        if isinstance(strength, str) and strength.lower() in ("cv", "1se"):
            object.__setattr__(self, "strength", strength.lower())
        elif isinstance(strength, Real) and strength is not True and 0 < float(strength) < math.inf:
            object.__setattr__(self, "strength", float(strength))
        else:
            raise OptionError(Text("penalized.bad_strength", value=str(strength)))

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        return given.get("penalty") is not None

    @property
    def lasso_share(self) -> float:
        return _MIXES[str(self.penalty)] if self.mix is None else self.mix

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.penalized.fitting import penalized_fit

        return penalized_fit(rows, design)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.penalized.estimate import PenalizedEstimate

        return PenalizedEstimate.restored(self, state, design, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text(
            f"penalized.title_{self.family.removeprefix('quasi')}",
            penalty=self._named,
            response=response,
        )

    def kind(self, recipe: "Recipe") -> Text:
        return Text(f"penalized.kind_{self.family.removeprefix('quasi')}")

    def method(self, recipe: "Recipe") -> Text:
        how = self.strength if isinstance(self.strength, str) else "given"
        mixed = Text("penalized.mixed", penalty=self._named, mix=self.lasso_share)
        penalty = mixed if self.penalty == "elastic" else self._named
        return Text(f"penalized.method_{how}", penalty=penalty)

    @property
    def _named(self) -> Text:
        return Text(f"penalized.{self.penalty}")
