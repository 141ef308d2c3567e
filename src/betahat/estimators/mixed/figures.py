"""The groups' effects in their order, each with its interval."""

import math
from collections.abc import Mapping

import numpy as np

from betahat.estimators.mixed import Mixed
from betahat.estimators.mixed.estimate import effects_in
from betahat.messages import Text
from betahat.model.covariance import critical_value
from betahat.model.model import Model
from betahat.plots.figure import Axis, Figure, Intervals, Panel, Rule
from betahat.results.figures.kinds import PlotKind, plot_kinds
from betahat.results.figures.plotter import Plotter
from betahat.results.reports.summary import level_percent

_MOST_NAMED, _MOST_DRAWN = 40, 150


def _effect_panels(plotter: Plotter) -> Figure:
    model, naming, panels = plotter.model, plotter.naming, []
    factor, axis = critical_value(math.inf, model.options.level), Axis(Text("mixed.effect_axis"))
    for each in effects_in(model):
        group = naming.term(each.grouping.group)
        ranks = np.linspace(0, each.count - 1, min(each.count, _MOST_DRAWN)).round().astype(int)
        found = zip(
            each.grouping.coefficients, *each.as_given(model.estimate.dispersion), strict=True
        )
        for coefficient, values, errors in found:
            title = Text("mixed.by_group", effect=naming.coefficient(coefficient), group=group)
            shown = np.argsort(values if each.count > _MOST_NAMED else -values)[ranks]
            middle, margin = values[shown], factor * errors[shown]
            ends = middle, middle - margin, middle + margin
            if each.count > _MOST_NAMED:
                order = Axis(Text("mixed.rank_axis"), "count")
                panels.append(Panel(order, axis, [Rule(), Intervals(ranks + 1, *ends)], title))
            else:
                names = Axis("", "category", each.levels(model.design, shown))
                panels.append(Panel(axis, names, [Rule(x=0.0), Intervals(ranks, *ends)], title))
    captions = [Text("mixed.effects_reading", level=level_percent(model))]
    if any(each.count > _MOST_DRAWN for each in effects_in(model)):
        captions.append(Text("mixed.thinned", shown=_MOST_DRAWN))
    return Figure(panels, Text("plots.groups"), captions)


@plot_kinds.override(Mixed)
def _kinds(model: Model) -> Mapping[str, PlotKind]:
    own = PlotKind(_effect_panels, of_terms=False, needs_rows=False)
    return {**plot_kinds.default(model), "groups": own}
