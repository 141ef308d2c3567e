"""What the model expects of the response along each predictor, with a line for each moderator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.levels import label
from betahat.formula import Term
from betahat.inference.scenarios import Input, Scenarios
from betahat.messages import Text, some
from betahat.numerics.arrays import Values
from betahat.plots.figure import Axis, Band, Figure, Intervals, Label, Line, Mark, Panel
from betahat.results.figures.plotter import MOST_TERMS, Plotter
from betahat.results.reports.outcome import outcome

_CURVE_POINTS = 80
# More lines than there are distinct colours lose their intervals, which would hide one another.
_FEW_LINES = 7
_MOST_LINES = 24
_MOST_FACETS = 12
_SPREAD = ("-1 SD", "M", "+1 SD")


@dataclass(frozen=True, eq=False)
class _Predictor:
    """Its values `along` an axis, and those at which it is `held` for one line or panel each."""

    source: Input
    name: str
    axis: Axis
    along: Values
    held: Values
    held_names: Sequence[str]

    @property
    def is_discrete(self) -> bool:
        return self.axis.kind == "category"


def effect_panels(plotter: Plotter) -> Figure:
    terms, captions = plotter.terms()
    scenarios = Scenarios(plotter.model)
    panels: list[Panel] = []
    unknown, cut, has_moderating_number = [], [], False
    for inputs in _widest(scenarios, terms):
        predictors = _arranged([_predictor(plotter, scenarios, source) for source in inputs])
        name = " × ".join(predictor.name for predictor in predictors)
        has_moderating_number |= not all(predictor.is_discrete for predictor in predictors[1:])
        facets = list(islice(_facets(predictors[2:]), _MOST_FACETS))
        if len(panels) >= MOST_TERMS:
            facets = []
        has_all_lines = all(len(predictor.held) <= _MOST_LINES for predictor in predictors[1:2])
        if (
            len(facets) < math.prod(len(predictor.held) for predictor in predictors[2:])
            or not has_all_lines
        ):
            cut.append(name)
        for facet, title in facets:
            panel, estimable = _panel(plotter, scenarios, predictors, facet)
            if not estimable.all():
                unknown.append(name)
            if estimable.sum() > 1 or estimable.all():
                panels.append(replace(panel, title=title or name))
    if has_moderating_number:
        captions.append(Text("plots.moderating_number"))
    shown = {source for term in terms for source in scenarios.inputs(term)}
    if absorbed := [
        _predictor(plotter, scenarios, s).name for s in scenarios.absorbed if s in shown
    ]:
        captions.append(Text("panel.own_effect_plotted", names=some(absorbed)))
    if unknown:
        captions.append(Text("plots.inestimable", names=some(list(dict.fromkeys(unknown)))))
    if cut:
        captions.append(Text("plots.some_combinations", names=some(cut)))
    reading = [
        Text("plots.effects_caption", response=plotter.response)
        if plotter.model.estimate.link.is_identity
        else Text("plots.linked_effects_caption", subject=outcome(plotter.model, plotter.naming)),
        *[Text("marginal.per_exposure")] * bool(plotter.model.formula.offsets),
        *[Text("plots.not_adjusted_means")] * bool(plotter.model.design.recipe.factors),
        *plotter.interval_captions(),
    ]
    return Figure(_on_one_scale(panels), Text("plots.effects"), [*reading, *captions])


def _widest(scenarios: Scenarios, terms: Sequence[Term]) -> list[list[Input]]:
    """The sets of inputs that act together; one that is part of a larger set is shown in that."""
    found: dict[frozenset[Input], list[Input]] = {}
    for inputs in filter(None, map(scenarios.inputs, terms)):
        found.setdefault(frozenset(inputs), inputs)
    return [inputs for key, inputs in found.items() if not any(key < other for other in found)]


def _predictor(plotter: Plotter, scenarios: Scenarios, source: Input) -> _Predictor:
    if not isinstance(source, str):
        name, levels = plotter.naming.variable(source), plotter.levels(source)
        numbers = np.arange(len(levels))
        return _Predictor(source, name, Axis(name, "category", levels), numbers, numbers, levels)
    name, kind = plotter.naming.of(source), scenarios.ties.columns[source].kind
    ends, spread = scenarios.summary(source)
    if scenarios.is_two_valued(source):
        values = np.unique([ends.low, ends.high])
        names = plotter.naming.levels(source, [label(value, kind) for value in values])
        return _Predictor(source, name, Axis(name, "category", names), values, values, names)
    held = spread.mean + spread.std * np.array([-1.0, 0.0, 1.0])
    digits = 1 - math.floor(math.log10(spread.std))
    if kind is Kind.DATE:
        digits = 0 if spread.std > 2 else 6
    held = np.unique(np.round(held, digits).clip(ends.low, ends.high))
    # A value at the end of the range has all the digits of the data.
    shown = [round(v, max(digits, 2 - math.floor(math.log10(abs(v) or 1)))) for v in held.tolist()]
    axis = Axis(name, "date" if kind is Kind.DATE else "number")
    along = np.linspace(ends.low, ends.high, _CURVE_POINTS)
    names = [label(value, kind) for value in shown]
    if len(held) == 3 and ends.low < held[0] and held[-1] < ends.high:
        names = [f"{value} ({place})" for value, place in zip(names, _SPREAD, strict=True)]
    return _Predictor(source, name, axis, along, held, names)


def _arranged(predictors: list[_Predictor]) -> list[_Predictor]:
    """The axis first, then the lines, then the panels.

    The axis goes to a factor with too many levels for lines, or else to a number.
    """
    axis = max(predictors, key=lambda d: len(d.held) if d.is_discrete else _FEW_LINES + 0.5)
    others = [predictor for predictor in predictors if predictor is not axis]
    return [axis, *sorted(others, key=lambda predictor: -len(predictor.held))]


def _facets(predictors: Sequence[_Predictor]) -> Iterator[tuple[dict[Input, float], str]]:
    for choice in product(*(range(len(predictor.held)) for predictor in predictors)):
        pairs = list(zip(predictors, choice, strict=True))
        title = ", ".join(f"{predictor.name} = {predictor.held_names[i]}" for predictor, i in pairs)
        yield {predictor.source: predictor.held[i] for predictor, i in pairs}, title


def _panel(
    plotter: Plotter,
    scenarios: Scenarios,
    predictors: Sequence[_Predictor],
    facet: dict[Input, float],
) -> tuple[Panel, Values]:
    """A panel, and for each of its points whether the data can estimate it."""
    first = predictors[0]
    lines: list[tuple[dict[Input, float], Label | None]] = [({}, None)]
    if len(predictors) > 1:
        lines = list(islice(_facets(predictors[1:2]), _MOST_LINES))
    size = len(first.along)
    settings = {first.source: np.tile(first.along, len(lines))}
    for source in (*lines[0][0], *facet):
        settings[source] = np.repeat([(fixed | facet)[source] for fixed, _ in lines], size)
    found = scenarios.means(settings)
    curves = np.reshape([found.estimate, found.conf_low, found.conf_high], (3, len(lines), size))
    is_few = len(lines) <= _FEW_LINES
    marks: list[Mark] = []
    for i, (_, series) in enumerate(lines):
        mean, low, high = curves[:, i]
        if not first.is_discrete:
            marks += [Band(first.along, low, high, series=series)] * is_few
            marks.append(Line(first.along, mean, series=series))
            continue
        at = np.arange(size) + is_few * (i - (len(lines) - 1) / 2) * min(0.1, 0.5 / len(lines))
        marks += [Line(at, mean, markers=not is_few, series=series)] * (len(lines) > 1)
        marks += [Intervals(at, mean, low, high, series=series)] * is_few
    is_event = plotter.model.estimate.event is not None
    name = f"P({plotter.naming.event(plotter.model)})" if is_event else plotter.response
    return Panel(first.axis, Axis(name), marks), np.isfinite(found.estimate)


def _on_one_scale(panels: Sequence[Panel]) -> list[Panel]:
    """The same y axis throughout, so that a large effect looks larger than a small one."""
    ends = [end for panel in panels for end in panel.limits()[1]]
    return [replace(p, y=replace(p.y, limits=(min(ends), max(ends)))) for p in panels]
