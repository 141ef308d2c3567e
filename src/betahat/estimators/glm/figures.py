"""The plots of a generalized model: ROC, calibration, and quantile residuals."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.ranking import RankedCounts
from betahat.estimators.glm.statistics import ranked
from betahat.messages import Text
from betahat.model.model import Model
from betahat.plots.figure import Axis, Figure, Intervals, Line, Panel, Rule
from betahat.results.figures.kinds import PlotKind, plot_kinds
from betahat.results.figures.plotter import Plotter

_CURVE_POINTS = 2000
_SHARE = (-0.02, 1.02)


@plot_kinds.override(Generalized)
def _kinds(model: Model) -> Mapping[str, PlotKind]:
    kinds = dict(plot_kinds.default(model))
    if estimate_of(model).family.is_binomial:
        if "partial" in kinds:
            kinds["partial"] = replace(kinds["partial"], in_report=False)
        kinds["roc"] = PlotKind(_roc, of_terms=False)
        kinds["calibration"] = PlotKind(_calibration, of_terms=False)
    return kinds


def _roc(plotter: Plotter) -> Figure:
    captions = [Text("glm.roc_caption"), Text("glm.own_rows")]
    return Figure([roc_panel(ranked(plotter.model))], Text("plots.roc"), captions)


def _calibration(plotter: Plotter) -> Figure:
    panel = calibration_panel(ranked(plotter.model), plotter.model.options.level)
    captions = [Text("glm.calibration_caption"), Text("glm.own_rows")]
    return Figure([panel], Text("plots.calibration"), captions)


def roc_panel(counts: RankedCounts) -> Panel:
    false, true = counts.roc()
    shown = np.arange(len(false))
    if len(false) > _CURVE_POINTS:
        shown = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _CURVE_POINTS)))
    x, y = (Axis(Text(f"glm.{key}"), limits=_SHARE) for key in ("false_positives", "sensitivity"))
    marks = [Rule(slope=1), Line(false[shown], true[shown])]
    return Panel(x, y, marks, Text("glm.auc_is", auc=counts.auc))


def calibration_panel(counts: RankedCounts, level: float) -> Panel:
    """Each tenth of the rows, with Jeffreys' interval for its share of events."""
    sizes, events, expected = counts.groups()
    shares, tail = events / sizes, (1 - level) / 2
    low, high = (betaincinv(events + 0.5, sizes - events + 0.5, p) for p in (tail, 1 - tail))
    low, high = np.minimum(low, shares), np.maximum(high, shares)
    top = float(max(high.max(), (expected / sizes).max()))
    limits = (-0.03 * top, 1.03 * top)
    x, y = (Axis(Text(f"glm.{key}"), limits=limits) for key in ("probability", "observed_share"))
    return Panel(x, y, [Rule(slope=1), Intervals(expected / sizes, shares, low, high)])
