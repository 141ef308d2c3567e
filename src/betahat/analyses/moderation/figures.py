"""The lines of a moderation, and its Johnson-Neyman plot."""

import numpy as np

from betahat.analyses.moderation.moderating import ModeratedModel, SimpleSlopes
from betahat.formula import Term
from betahat.inference.estimates import combinations
from betahat.inference.scenarios import Scenarios
from betahat.inference.settings import setting
from betahat.messages import Text
from betahat.plots import Axis, Band, Figure, Line, Mark, Panel, Rule
from betahat.results.reports.labels import Labels
from betahat.results.reports.summary import level_percent
from betahat.tables.numbers import estimate, format_number

_POINTS = 80


def lines_figure(found: ModeratedModel, labels: Labels) -> Figure:
    """The expected response along the cause, with a line for each value of the moderator."""
    moderator, grid = found.moderator, found.moderator.grid
    cause = setting(grid, grid.inputs(Term((found.cause,)))[0])
    name, along = labels.of(cause.name), cause.values
    shown = [value if isinstance(value, str) else f"{value:g}" for value in cause.shown]
    axis = Axis(name, "category", labels.levels(found.cause, shown))
    at = np.arange(len(along), dtype=float)
    if isinstance(cause.source, str) and not cause.is_discrete:
        ends = grid.summary(cause.source)[0]
        along = at = np.linspace(ends.low, ends.high, _POINTS)
        axis = Axis(name, "date" if isinstance(cause.shown[0], str) else "number")
    names = moderator.names
    if moderator.is_spread:
        keys = ("low", "mean", "high")
        names = [Text(f"moderation.line_{key}", name=moderator.setting.name) for key in keys]
    lines, scenarios = [], Scenarios(found.model)
    for value, series in zip(moderator.setting.values, names, strict=True):
        settings = {cause.source: along, moderator.setting.source: np.full(len(along), value)}
        means = scenarios.means(settings).estimate
        lines.append(Line(at, means, markers=cause.is_discrete, series=series))
    lost = [text for text, line in zip(names, lines, strict=True) if np.isnan(line.y).any()]
    captions = [Text("plots.inestimable", names=lost)] if lost else []
    return Figure([Panel(axis, Axis(labels.event(found.model)), lines)], captions=captions)


def regions_panel(found: ModeratedModel, slopes: SimpleSlopes, labels: Labels) -> Panel:
    """The slope along the moderator: solid where it is significant, and dashed where it is not."""
    model, moderator = found.model, found.moderator
    interval = Text("summary.interval", level=level_percent(model))
    bands: list[Mark] = []
    lines: list[Mark] = []
    for region in slopes.regions:
        at = np.linspace(region.low, region.high, _POINTS)
        own = combinations(model, moderator.slopes(found.cause, slopes.column, at))
        verdict = Text("moderation.line_significant" if region.sign else "moderation.line_unclear")
        bands.append(Band(at, own.conf_low, own.conf_high, series=interval, tone="data"))
        lines.append(Line(at, own.estimate, dashed=not region.sign, series=verdict, tone="ink"))
    for region in slopes.regions[1:]:
        boundary = Text("moderation.line_boundary", at=format_number(estimate(region.low), "apa"))
        lines.append(Rule(region.low, series=boundary, tone="accent"))
    upright = Axis(Text("moderation.slope_of", cause=labels.coefficient(slopes.cause)))
    return Panel(Axis(labels.of(moderator.setting.name)), upright, [*bands, Rule(), *lines])
