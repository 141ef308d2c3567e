"""Linear mixed models: the terms `(1 | g)` and `(x | g)` of a formula."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from betahat.errors import OptionError
from betahat.messages import Mention, Text
from betahat.model.estimator import Estimator
from betahat.options import option

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows


@dataclass(frozen=True)
class Mixed(Estimator):
    name = "mixed"
    takes_random_terms = True

    ml: bool = option(False)

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        from betahat.formula.parts import has_random_terms

        if not ("|" in formula and has_random_terms(formula)):
            return False
        if given.get("family") not in (None, "gaussian"):
            raise OptionError(
                Text("mixed.needs_gaussian", family=Mention("family", given["family"]))
            )
        if given.get("penalty") is not None:
            raise OptionError(Text("mixed.no_penalty"))
        return True

    def held_out_group(self, recipe: "Recipe") -> str:
        return recipe.formula.grouping[0].expression.columns[0]

    def comparable(self) -> Self:
        return replace(self, ml=True)

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.mixed.fitting import fit_mixed

        return fit_mixed(rows, design, restricted=not self.ml)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.mixed.estimate import MixedEstimate

        return MixedEstimate.restored(state, design, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text("mixed.title", response=response)

    def kind(self, recipe: "Recipe") -> Text:
        return Text("mixed.kind")

    def method(self, recipe: "Recipe") -> Text:
        return Text("mixed.method_ml" if self.ml else "mixed.method_reml")
