"""The path diagram: boxes and arrows on a sheet 100 wide."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from betahat.analyses.mediation.effects import MediatedModel
from betahat.analyses.mediation.paths import PathModel
from betahat.design.columns import Coefficient
from betahat.formula import Variable
from betahat.inference.estimates import coefficients
from betahat.inference.grid import Grid
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.plots import Axis, Line, Mark, Panel, Texts
from betahat.results.reports.labels import Labels
from betahat.results.reports.summary import stars_for
from betahat.tables.numbers import estimate, format_number

_WIDTH, _HEIGHT = 100.0, 58.0
_HALF_BOX = np.array([9.5, 3.6])
_CORNERS = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
_HEAD = 1.8
_HALF_LABEL = np.array([7.5, 2.4])


@dataclass(frozen=True, eq=False)
class _Arrow:
    start: Vector
    end: Vector
    label: str
    is_solid: bool

    def points(self, shares: Vector) -> Matrix:
        return self.start + shares[:, None] * (self.end - self.start)

    def lines(self) -> Iterator[Line]:
        back = _HEAD * (self.start - self.end) / np.linalg.norm(self.start - self.end)
        aside = 0.35 * np.array([-back[1], back[0]])
        x, y = np.array([self.start, self.end]).T
        yield Line(x, y, dashed=not self.is_solid, tone="ink")
        x, y = (self.end + np.array([back + aside, 0 * back, back - aside])).T
        yield Line(x, y, tone="ink")


def diagram(found: MediatedModel, cause: Coefficient, labels: Labels) -> Panel:
    """A path that is not significant is dashed."""
    paths, places = found.paths, _places(found.paths)
    arrows: list[_Arrow] = []
    for (source, target), letter in paths.arrows().items():
        model = found.models[target]
        name = cause.name if source == paths.cause else source.label
        number, is_significant = _slopes(model, [model.design.names.index(name)])
        if found.total and (source, target) == (paths.cause, paths.outcome):
            number += f" (c = {_slopes(found.total, [found.total.design.names.index(name)])[0]})"
        start, end = _edge(places[source], places[target]), _edge(places[target], places[source])
        arrows.append(_Arrow(start, end, f"{letter} = {number}", is_significant))
        if found.moderator and paths.is_moderated(source, target):
            column = found.causes.index(cause) * (source == paths.cause)
            products = replace(found.moderator, grid=Grid(model)).products(source, column)
            start, tip = places[found.moderator.variable], (start + end) / 2
            arrows.append(_Arrow(_edge(start, tip), tip, *_slopes(model, products.nonzero()[1])))
    lines: list[Mark] = [line for arrow in arrows for line in arrow.lines()]
    for at in places.values():
        x, y = at[:, None] + _HALF_BOX[:, None] * _CORNERS
        lines.append(Line(x, y, tone="ink"))
    names = [labels.coefficient(cause) if v == paths.cause else labels.variable(v) for v in places]
    x, y = _label_places(arrows).T
    marks = [*lines, Texts(x, y, [arrow.label for arrow in arrows])]
    x, y = np.array(list(places.values())).T
    marks.append(Texts(x, y, names, share=1.85 * _HALF_BOX[0] / _WIDTH))
    top = max(_HEIGHT, y.max() + 5)
    return Panel(
        Axis(kind="hidden", limits=(0, _WIDTH)), Axis(kind="hidden", limits=(0, top)), marks
    )


def _places(paths: PathModel) -> dict[Variable, Vector]:
    """The cause and the outcome stand at the foot; serial mediators on an arc, others in a pile."""
    places, count = {paths.cause: (10.0, 6.0), paths.outcome: (90.0, 6.0)}, len(paths.mediators)
    for i, mediator in enumerate(paths.mediators):
        angle = math.pi * (i + 1) / (count + 1)
        on_arc = 50 - 42 * math.cos(angle), 6 + 46 * math.sin(angle)
        in_pile = 50.0, 6 + (count - i) * max(44 / count, 10)
        places[mediator] = on_arc if paths.is_serial else in_pile
    if paths.moderator:
        places[paths.moderator] = 10.0 if paths.moderated == "a" else 90.0, 54.0
    return {variable: np.array(at) for variable, at in places.items()}


def _edge(center: Vector, towards: Vector) -> Vector:
    """Where the line from a box's center leaves the box."""
    way = towards - center
    point: Vector = center + way / np.abs(way / _HALF_BOX).max()
    return point


def _label_places(arrows: Sequence[_Arrow]) -> Matrix:
    """Each label as near its arrow's middle as keeps it clear of other labels and arrows."""
    shares = np.linspace(0.2, 0.8, 25)
    placed = np.empty((0, 2))
    for arrow in arrows:
        others = np.vstack([a.points(np.linspace(0, 1, 50)) for a in arrows if a is not arrow])
        choices = arrow.points(shares)
        crossed = (abs(choices[:, None] - others) < _HALF_LABEL).all(axis=2).sum(axis=1)
        covered = (abs(choices[:, None] - placed) < 2 * _HALF_LABEL).all(axis=2).sum(axis=1)
        placed = np.vstack(
            [placed, choices[(100 * covered + crossed + abs(shares - 0.5)).argmin()]]
        )
    return placed


def _slopes(model: Model, places: list[int] | Indices) -> tuple[str, bool]:
    """The coefficients with their stars, and whether any is significant."""
    found = coefficients(model)
    shown = [
        format_number(estimate(found.estimate[i]), "apa", 3) + "*" * stars_for(found.p_value[i])
        for i in places
    ]
    return ", ".join(shown), bool((found.p_value[places] < 1 - model.options.level).any())
