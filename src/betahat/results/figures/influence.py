"""Which rows pull the fit, and why: by lying far out, by being missed, or both."""

import numpy as np

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.thinning import Cloud
from betahat.plots.figure import Axis, Figure, Mark, Panel, Rule
from betahat.results.figures.plotter import Plotter

_NAMED = 5


def influence_panels(plotter: Plotter) -> Figure:
    estimate = plotter.model.estimate
    bubbles, by_row = plotter.model.reduce(_clouds)
    sizes = bubbles.score / (np.max(bubbles.score, initial=0.0) or 1.0)
    marks: list[Mark] = [Rule(y=-2.0), Rule(y=2.0)]
    if (high_leverage := 2 * estimate.total_leverage / estimate.nobs) < 1:
        marks.append(Rule(x=high_leverage))
    panels = [
        Panel(
            Axis(Text("plots.leverage")),
            Axis(Text("plots.studentized_residual")),
            [*marks, *plotter.scatter(bubbles, _NAMED, sizes=sizes)],
            Text("plots.leverage_and_residual"),
        ),
        Panel(
            Axis(Text("plots.row_position"), "count"),
            Axis(Text("plots.cooks_distance")),
            plotter.scatter(by_row, _NAMED),
            Text("plots.cook_by_row"),
        ),
    ]
    captions = [Text("plots.influence_caption"), *plotter.row_captions([bubbles, by_row])]
    return Figure(panels, Text("plots.influence"), captions)


def _clouds(rows: FittedRows) -> tuple[Cloud, Cloud]:
    positions, distances = rows.frame.positions, rows.cooks_distance
    return (
        Cloud.of(positions, rows.leverage, rows.studentized, distances),
        Cloud.of(positions, positions + 1.0, distances, distances),
    )
