"""Least squares. The other modules of this package are its shortcuts, named for their subjects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from betahat.messages import Text
from betahat.model.estimator import Estimator

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows


@dataclass(frozen=True)
class LeastSquares(Estimator):
    name = "ols"

    @classmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        return True

    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        from betahat.estimators.ols.estimate import least_squares

        return least_squares(rows, design)

    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        from betahat.estimators.ols.estimate import LeastSquaresEstimate

        return LeastSquaresEstimate.restored(state, design, nobs)

    def title(self, recipe: "Recipe", response: Any) -> Text:
        return Text("summary.title", response=response)

    def kind(self, recipe: "Recipe") -> Text:
        return Text("summary.linear")

    def method(self, recipe: "Recipe") -> Text:
        return Text("summary.ordinary" if recipe.options.weights is None else "summary.weighted")
