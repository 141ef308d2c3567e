"""The plots that these models lack."""

from collections.abc import Mapping

from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.model.model import Model
from betahat.results.figures.kinds import PlotKind, plot_kinds


@plot_kinds.override(PanelLeastSquares)
@plot_kinds.override(PanelPoisson)
def _kinds(model: Model) -> Mapping[str, PlotKind]:
    lacking = set()
    if model.formula.instruments:
        # In these a slope is that of least squares through the points, which two stages are not.
        lacking |= {"ccpr", "influence"}
    if model.formula.absorbed and not (model.estimate.link.is_identity and model.linear.kept.all()):
        lacking.add("effects")
    return {name: kind for name, kind in plot_kinds.default(model).items() if name not in lacking}
