"""Absorbed fixed effects and two-stage least squares: the parts after a formula's bars."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from betahat.errors import OptionError
from betahat.estimators.glm import Generalized
from betahat.messages import Text
from betahat.model.estimator import Estimator

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows


@dataclass(frozen=True)
class PanelLeastSquares(Estimator):
    """Least squares with absorbed effects, instruments, or both."""

    name = "panel"
    takes_parts = True

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        from betahat.formula.parts import has_parts

        return "|" in formula and has_parts(formula)

    def usable_rows(self, rows: "Rows") -> "Rows":
        from betahat.estimators.panel.levels import usable_rows

        return usable_rows(rows, counts=False)

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.panel.least_squares import fit_panel

        return fit_panel(rows, design)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.panel.estimate import PanelEstimate

        return PanelEstimate.restored(state, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text(f"panel.title_{_called(recipe)}", response=response)

    def kind(self, recipe: "Recipe") -> Text:
        return Text(f"panel.kind_{_called(recipe)}")

    def method(self, recipe: "Recipe") -> Text:
        weighted = "" if recipe.options.weights is None else "_weighted"
        return Text(f"panel.method_{_called(recipe)}{weighted}")


@dataclass(frozen=True)
class PanelPoisson(Generalized):
    """Poisson regression with absorbed effects."""

    name = "panel_poisson"
    takes_parts = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.family not in ("poisson", "quasipoisson") or self.link != "log":
            raise OptionError(Text("panel.needs_poisson"))

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        return PanelLeastSquares.claims(formula, given) and Generalized.claims(formula, given)

    def usable_rows(self, rows: "Rows") -> "Rows":
        from betahat.estimators.panel.levels import usable_rows

        return usable_rows(rows, counts=True)

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.panel.poisson import fit_poisson

        if not design.formula.beyond_bars:
            # The wild bootstrap writes absorbed effects as dummies.
            return super().fit(rows, design)
        return fit_poisson(self.family, rows, design)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.panel.poisson_estimate import PoissonEstimate

        return PoissonEstimate.restored(self, state, design, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text("panel.title_poisson", title=super().title(recipe, response))

    def kind(self, recipe: "Recipe") -> Text:
        return Text("panel.kind_poisson", kind=super().kind(recipe))


def _called(recipe: "Recipe") -> str:
    return "instruments" if recipe.formula.instruments else "within"
