"""Generalized linear models: regression for a yes or no, a count or a positive amount."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from betahat.errors import OptionError
from betahat.messages import Mention, Text
from betahat.model.estimator import Estimator
from betahat.options import option

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe, Role
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows

# The links that each family takes, its default first.
LINKS_OF = {
    "gaussian": ("identity", "log", "inverse"),
    "binomial": ("logit", "probit", "cloglog", "log", "identity"),
    "poisson": ("log", "identity"),
    "quasipoisson": ("log", "identity"),
    "negbin": ("log", "identity"),
    "gamma": ("log", "inverse", "identity"),
}
_LINKS = ("logit", "probit", "cloglog", "log", "identity", "inverse")


@dataclass(frozen=True)
class Generalized(Estimator):
    name = "glm"
    takes_offsets = True

    family: str = option("gaussian", choices=tuple(LINKS_OF))
    link: str | None = option(choices=_LINKS)
    event: str | None = option(placeholder="LEVEL")
    trials: str | None = option(column=True)
    firth: bool = option(False)
    cut: float | None = option(limits=(0, 1), placeholder="SHARE")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("event", "trials", "firth", "cut"):
            value = getattr(self, name)
            if self.family != "binomial" and value is not None and value is not False:
                raise OptionError(Text("glm.needs_binomial", option=Mention(name)))
        links = LINKS_OF[self.family]
        object.__setattr__(self, "link", self.link or links[0])
        if self.link not in links:
            values = {"link": self.link, "family": self.family, "links": links}
            raise OptionError(Text("glm.bad_link", **values))
        if self.firth and self.link != "logit":
            raise OptionError(Text("glm.firth_needs_logit"))
        if self.event is not None and self.trials is not None:
            raise OptionError(Text("glm.event_and_trials"))

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        return cls.of(given) != cls() or given.get("link") is not None

    def roles(self) -> Sequence["Role"]:
        from betahat.design.recipe import Role

        return () if self.trials is None else (Role("trials", self.trials, weighs=True),)

    @property
    def takes_levels(self) -> bool:
        return self.family == "binomial" and self.trials is None

    @property
    def outcome(self) -> object:
        kind = "poisson" if self.family in ("quasipoisson", "negbin") else self.family
        return None if kind == "gaussian" else (kind, self.event, self.trials)

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.glm.fitting import maximum_likelihood

        return maximum_likelihood(self, rows, design)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.glm.estimate import GeneralizedEstimate

        return GeneralizedEstimate.restored(self, state, design, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text(f"glm.title_{self._called}", response=response)

    def kind(self, recipe: "Recipe") -> Text:
        return Text(f"glm.kind_{self._called}")

    def method(self, recipe: "Recipe") -> Text:
        key = "firth" if self.firth else "quasi" if self.family == "quasipoisson" else "likelihood"
        return Text(f"glm.method_{key}", link=Text(f"glm.link_{self.link}"))

    @property
    def _called(self) -> str:
        return str(self.link) if self.link in ("logit", "probit") else self.family
