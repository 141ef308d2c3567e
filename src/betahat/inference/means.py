"""Adjusted means and simple slopes, and the differences among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat import progress
from betahat.errors import Note, OptionError
from betahat.formula import Term, Variable
from betahat.inference.anova import untested_note
from betahat.inference.estimates import Estimates, coefficients, smooth_functions
from betahat.inference.grid import MAX_CELLS, Grid
from betahat.inference.scenarios import Input
from betahat.inference.settings import (
    Names,
    Setting,
    as_shown,
    find_inputs,
    find_variable,
    name_of,
    range_notes,
    read_at,
    setting,
    short,
    unknown_predictor,
)
from betahat.messages import Text, some
from betahat.model.covariance import critical_value
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Values, Vector

MAX_PAIRS = 20_000
MAX_SETTINGS = 20_000

Shown = dict[str, list[Any]]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Row `first` less row `second`, with Holm's p-values and Bonferroni's intervals."""

    first: Indices
    second: Indices
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class Adjusted:
    """A row for each combination of the `compared` values within each of the `groups`."""

    subject: str
    compared: Shown
    groups: Shown
    estimates: Estimates
    pairs: Pairs
    held: Mapping[str, float | str]
    """The predictors that have one value throughout."""
    averaged: Sequence[str]
    asked: Shown
    """The values that the user chose."""
    notes: Sequence[Note]
    is_standardized: bool = False
    """Whether a slope is per standard deviation."""

    @property
    def levels(self) -> list[list[str]]:
        """Each row's compared values, as text."""
        rows = range(len(self.estimates.estimate))
        return [[short(values[row]) for values in self.compared.values()] for row in rows]


def adjusted_means(model: Model, term: Names, by: Names = None, at: Any = None) -> Adjusted:
    """The mean response at each level of `term`, compared within each level of `by`."""
    grid = Grid(model)
    compared, groups = find_inputs(grid, term), find_inputs(grid, by)
    if not compared:
        raise unknown_predictor(grid, str(term))
    if both := [name_of(grid, source) for source in groups if source in compared]:
        raise OptionError(Text("inference.term_in_by", names=both))
    _refuse_absorbed(grid, compared)
    asked = read_at(grid, at, groups or compared)
    layout = _Layout.of(grid, compared, groups, asked)
    subject = ":".join(name_of(grid, source) for source in compared)
    rows = grid.rows(layout.settings, layout.size)
    estimates, notes = grid.responses(rows, layout.settings), []
    link, predictor = model.estimate.link, model.linear.combine(rows)
    means = _Quantities(link.mean(predictor), link.slope(predictor)[:, None] * rows)
    if absorbed := tuple(name_of(grid, s) for s in layout.settings if s in grid.absorbed):
        # Its own effect is in each mean, and cancels in the differences.
        unknown = np.full(layout.size, np.nan)
        estimates = Estimates.of(unknown, unknown, estimates.df, model.options.level)
        notes = [Note("inestimable", Text("panel.own_effect", names=absorbed), absorbed)]
    found = _adjusted(grid, subject, layout, means, estimates, compared, model.formula.terms)
    others = (note for note in found.notes if not (absorbed and note.code == "inestimable"))
    return replace(found, notes=[*notes, *others])


def simple_slopes(model: Model, term: str, by: Names = None, at: Any = None) -> Adjusted:
    """The slope of `term` at each value of `by`, which is by default all that it interacts with."""
    grid = Grid(model)
    variable, column = _slope_of(grid, term)
    _refuse_absorbed(grid, [column])
    terms = [t for t in model.formula.terms if column in grid.inputs(t)]
    moderators = find_inputs(grid, by) if by else _partners(grid, [column])
    asked = read_at(grid, at, moderators or [column])
    discrete = [s for s in moderators if setting(grid, s).is_discrete]
    layout = _Layout.of(grid, discrete, [s for s in moderators if s not in discrete], asked)
    settings = {column: np.full(layout.size, grid.summary(column)[1].mean), **layout.settings}
    rows = grid.gradients(settings, layout.size, column)
    if variable is not None:
        rate = grid.rate(variable, settings, layout.size, column)
        rows /= np.where(rate == 0, np.nan, rate)
    subject = column if variable is None else variable.label
    slopes = _Quantities(model.linear.combine(rows), rows)
    if not model.estimate.link.is_identity:
        slopes = _through_link(model, slopes, grid.rows(settings, layout.size))
    estimates = smooth_functions(model, slopes.values, slopes.gradients)
    found = _adjusted(grid, subject, layout, slopes, estimates, [column], terms)
    held = dict(found.held)
    if column not in layout.settings and _is_curved(grid, column):
        held[column] = as_shown(grid, column, grid.summary(column)[1].mean)
    is_scaled = variable is not None and variable.code in model.design.learned.scales
    return replace(found, held=held, is_standardized=is_scaled)


def _refuse_absorbed(grid: Grid, inputs: Sequence[Input]) -> None:
    if names := [name_of(grid, source) for source in inputs if source in grid.absorbed]:
        raise OptionError(Text("panel.own_effect", names=names))


@dataclass(frozen=True, eq=False)
class _Quantities:
    """Functions of the coefficients: their values, and a row for each with its gradient."""

    values: Vector
    gradients: Matrix


@np.errstate(all="ignore")
def _through_link(model: Model, slopes: _Quantities, rows: Matrix) -> _Quantities:
    """Slopes of the linear predictor at these rows of the design, as slopes of the mean."""
    origin, value, _ = model.estimate.baseline(model.design)
    rows = rows - origin
    link, predictor = model.estimate.link, model.linear.combine(rows) + value
    rate, bend = link.slope(predictor), link.curvature(predictor) * slopes.values
    gradients = rate[:, None] * slopes.gradients + bend[:, None] * rows
    return _Quantities(rate * slopes.values, gradients)


def holm(p_values: Vector) -> Vector:
    """Holm's (1979) adjustment. As in emmeans, a test that is missing is not of the family."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    stepped = p_values[order] * (np.isfinite(p_values).sum() - np.arange(len(order)))
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1.0)
    return adjusted


@dataclass(frozen=True, eq=False)
class _Layout:
    """All combinations of some settings, the first varying fastest."""

    compared: list[Setting]
    groups: list[Setting]
    fixed: list[Setting]
    asked: list[Input]

    @classmethod
    def of(
        cls, grid: Grid, compared: list[Input], groups: list[Input], asked: dict[Input, list[Any]]
    ) -> "_Layout":
        others = [setting(grid, s, asked[s]) for s in asked if s not in compared + groups]
        layout = cls(
            [setting(grid, source, asked.get(source)) for source in compared],
            [setting(grid, source, asked.get(source)) for source in groups]
            + [other for other in others if len(other.values) > 1],
            [other for other in others if len(other.values) == 1],
            list(asked),
        )
        if layout.size > min(MAX_SETTINGS, MAX_CELLS // grid.design.width):
            raise OptionError(Text("inference.too_many_settings", count=layout.size))
        return layout

    @property
    def all(self) -> list[Setting]:
        return [*self.compared, *self.groups, *self.fixed]

    @property
    def size(self) -> int:
        return math.prod(len(each.values) for each in self.all)

    @property
    def settings(self) -> dict[Input, Values]:
        return {each.source: each.values[self._choices(each)] for each in self.all}

    def shown(self, settings: list[Setting]) -> Shown:
        return {s.name: [s.shown[i] for i in self._choices(s).tolist()] for s in settings}

    def _choices(self, chosen: Setting) -> Indices:
        stride = math.prod(len(each.values) for each in self.all[: self.all.index(chosen)])
        return np.arange(self.size) // stride % len(chosen.values)


def _adjusted(
    grid: Grid,
    subject: str,
    layout: _Layout,
    found: _Quantities,
    estimates: Estimates,
    focus: list[Input],
    terms: Sequence[Term],
) -> Adjusted:
    model, given = grid.model, [each.source for each in layout.all]
    inputs = dict.fromkeys(source for term in terms for source in grid.inputs(term))
    free = [source for source in inputs if source not in given + focus]
    numbers = [s for s in free if isinstance(s, str) and not grid.is_two_valued(s)]
    held: dict[str, float | str] = {each.name: each.shown[0] for each in layout.fixed}
    held |= {column: as_shown(grid, column, grid.summary(column)[1].mean) for column in numbers}
    family = math.prod(len(each.values) for each in layout.compared)
    count = layout.size * (family - 1) // 2
    pairs = _pairs(model, found, family if count <= MAX_PAIRS else 1)
    notes = _estimate_notes(model, subject, layout, estimates)
    notes += [*range_notes(grid, *layout.all), *grid.derived_notes(focus)]
    if model.formula.offsets:
        notes.append(Note("per_exposure", Text("marginal.per_exposure")))
    if count > MAX_PAIRS:
        notes.append(
            Note("too_many_pairs", Text("inference.too_many_pairs", count=count, limit=MAX_PAIRS))
        )
    if hidden := tuple(name_of(grid, s) for s in _partners(grid, focus) if s in free):
        text = Text("inference.interacts", subject=subject, names=some(hidden))
        notes.append(Note("averaged_interaction", text, hidden))
    averaged = [name_of(grid, source) for source in free if source not in numbers]
    compared, groups = layout.shown(layout.compared), layout.shown(layout.groups)
    asked = {each.name: list(each.shown) for each in layout.all if each.source in layout.asked}
    return Adjusted(subject, compared, groups, estimates, pairs, held, averaged, asked, notes)


def _pairs(model: Model, found: _Quantities, family: int) -> Pairs:
    """Within each run of `family` rows. A difference may be estimable where its ends are not."""
    rows, is_linear = found.gradients, model.estimate.link.is_identity
    starts = np.arange(0, len(rows), family)[:, None]
    first, second = ((starts + side).ravel() for side in np.triu_indices(family, 1))
    estimate, errors, df = np.empty((3, len(first)))
    for start in range(0, len(first), 512):
        progress.report(Text("inference.comparing"), start / len(first))
        part = slice(start, start + 512)
        gradients = rows[first[part]] - rows[second[part]]
        values = found.values[first[part]] - found.values[second[part]]
        # A linear difference is taken before the coefficients are applied, which keeps its digits.
        values = model.linear.combine(gradients) if is_linear else values
        own = smooth_functions(model, values, gradients)
        estimate[part], errors[part], df[part] = own.estimate, own.std_error, own.df
    shared_df, level = coefficients(model).df, model.options.level
    single = Estimates.of(estimate, errors, df if np.ndim(shared_df) else shared_df, level)
    families = single.p_value.reshape(len(starts), len(first) // len(starts))
    tested = np.isfinite(families).sum(axis=1).clip(1).repeat(families.shape[1])
    margin = critical_value(single.df, 1 - (1 - level) / tested) * errors
    p_values = np.concatenate([holm(p) for p in families])
    joint = replace(
        single, p_value=p_values, conf_low=estimate - margin, conf_high=estimate + margin
    )
    return Pairs(first, second, joint)


def _estimate_notes(model: Model, subject: str, layout: _Layout, found: Estimates) -> list[Note]:
    shown, missing = layout.shown(layout.compared + layout.groups), np.isnan(found.estimate)

    def names(rows: Values) -> tuple[str, ...]:
        return tuple(
            " & ".join(f"{name} = {short(v[row])}" for name, v in shown.items()) or subject
            for row in np.flatnonzero(rows)
        )

    notes = []
    if unknown := names(missing):
        notes.append(
            Note("inestimable", Text("inference.inestimable", names=some(unknown)), unknown)
        )
    if untested := names(np.isnan(found.std_error) & ~missing):
        notes += untested_note(model, untested)
    return notes


def _slope_of(grid: Grid, term: str) -> tuple[Variable | None, str]:
    """The column along which the slope is taken, and the variable whose units it has, if any."""
    found = find_variable(grid, str(term))
    if found is None:
        raise unknown_predictor(grid, str(term))
    if isinstance(found, str):
        return None, found
    if grid.design.levels(found) is not None:
        raise OptionError(Text("inference.slope_of_factor", name=found.label))
    columns = [source for source in grid.inputs(Term((found,))) if isinstance(source, str)]
    if len(columns) != 1:
        raise OptionError(Text("inference.slope_needs_column", name=found.label))
    codings = (coding for each in grid.design.layout for coding in each.codings)
    is_basis = any(s.variable == found and s.name(0) != found.label for s in codings)
    return None if is_basis else found, columns[0]


def _is_curved(grid: Grid, column: str) -> bool:
    using = (v for v in grid.design.formula.variables if column in grid.ties.behind(v))
    return any(part.operands for variable in using for part in grid.ties.parts(variable))


def _partners(grid: Grid, focus: Sequence[Input]) -> list[Input]:
    """The inputs that share a term with one of these."""
    groups = [grid.inputs(term) for term in grid.design.formula.terms]
    shared = (source for group in groups if any(f in group for f in focus) for source in group)
    return [source for source in dict.fromkeys(shared) if source not in focus]
