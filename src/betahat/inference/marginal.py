"""Average marginal effects: by how much the mean response moves with each predictor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from betahat.data.blocks import Block, Cells
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.formula import Call, Chain, Variable
from betahat.formula.terms import columns_of
from betahat.inference.estimates import Estimates, smooth_functions
from betahat.inference.scenarios import Input, Scenarios, column_sums
from betahat.messages import Text, some
from betahat.model.estimator import unavailable
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.numerics.arrays import Matrix, Values, Vector

# A central difference over this share of a column's spread is right to about ten digits.
_STEP = 1e-5
# So many effects share one product with the whole design.
_BATCH = 16
_BENT = {"bs", "abs", "exp", "sin", "cos"}


@dataclass(frozen=True, eq=False)
class MarginalEffects:
    """`contrasts` has each effect's level and reference, or `None` for a derivative."""

    sources: list[Input]
    contrasts: list[tuple[str, str] | None]
    estimates: Estimates
    notes: list[Note]

    @property
    def names(self) -> list[str]:
        """As the coefficients are named."""
        return [
            source if isinstance(source, str) else f"{source.label}[T.{contrast and contrast[0]}]"
            for source, contrast in zip(self.sources, self.contrasts, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class _Change:
    """One predictor: the `variables` that follow its `column`, and what that is set to.

    Without `cells`, the column moves by `step` to either side.
    """

    source: Input
    column: str
    variables: Sequence[Variable]
    cells: Sequence[Cells] = ()
    step: float = 0.0
    is_steep_at_zero: bool = False
    has_bends: bool = False
    """Such as a spline's knots, which lie among the bulk of the rows however far the others are."""
    limits: tuple[float, float] = (-np.inf, np.inf)
    """Where a step ends: a reversed item has no value beyond its scale."""
    sets_column: bool = True
    """Not so for a level such as that of `x > 5`, which stands for no one cell."""


def marginal_effects(model: Model) -> MarginalEffects:
    """Averaged over the rows by their weights. A column of 0 and 1 is compared as a factor is."""
    estimate, scenarios = model.estimate, Scenarios(model)
    if not estimate.link.is_identity and estimate.df_resid < model.nobs - estimate.rank:
        what, instead = Text("marginal.title"), Text("marginal.read_coefficients")
        raise unavailable(model.design.recipe, what, instead)
    inputs = dict.fromkeys(s for term in model.formula.terms for s in scenarios.inputs(term))
    changes = [_change(scenarios, source) for source in inputs]
    sources, contrasts = [], list[tuple[str, str] | None]()
    for change in changes:
        source = change.source
        levels = ("0", "1") if isinstance(source, str) else model.design.levels(source) or ()
        own = [None] if change.step else [(level, levels[0]) for level in levels[1:]]
        sources += [source] * len(own)
        contrasts += own
    sums, weight, count = scenarios.reduce(partial(_sums, changes))
    is_absorbed = np.array([source in scenarios.absorbed for source in sources], dtype=bool)
    sums[is_absorbed] = np.nan
    precision = np.array([0.0 if contrast else 1e-9 for contrast in contrasts])
    estimates = smooth_functions(model, sums[:, -1] / weight, sums[:, :-1] / weight, precision)
    found = MarginalEffects(sources, contrasts, estimates, scenarios.derived_notes())
    if count < model.nobs:
        found.notes.append(Note("marginal_rows", Text("marginal.rows", count=count)))
    others = np.isnan(estimates.estimate) & ~is_absorbed
    for key, which in (("panel.own_effect", is_absorbed), ("inference.inestimable", others)):
        if unknown := tuple(np.compress(which, found.names).tolist()):
            found.notes.append(Note("inestimable", Text(key, names=some(unknown)), unknown))
    return found


def _change(scenarios: Scenarios, source: Input) -> _Change:
    design, ties = scenarios.design, scenarios.ties
    column = source if isinstance(source, str) else source.expression.columns[0]
    using = [v for v in design.formula.variables if column in ties.behind(v)]
    if not isinstance(source, str):
        levels = np.arange(len(design.levels(source) or ()))
        if scenarios.providers.get(column) != source:
            return _Change(source, column, (), list(levels[:, None]), sets_column=False)
        others = [variable for variable in using if variable != source]
        return _Change(
            source, column, others, [scenarios.cells(column, source, levels[[i]]) for i in levels]
        )
    ends, spread = scenarios.summary(column)
    if scenarios.is_two_valued(column) and (ends.low, ends.high) == (0, 1):
        return _Change(source, column, using, list(np.arange(2.0)[:, None]))
    smooth = [variable for variable in using if design.levels(variable) is None]
    moving = [*smooth, *(v for v in design.formula.offsets if column in ties.behind(v))]
    parts = [part for variable in moving for part in ties.parts(variable)]
    calls = {part.function for part in parts if isinstance(part, Call)}
    operators = {each for part in parts if isinstance(part, Chain) for each in part.operators}
    is_steep = "/" in operators or any(name.startswith(("log", "sqrt")) for name in calls)
    limits = (ends.low, ends.high) if "reverse" in calls else (-np.inf, np.inf)
    step = spread.std or 1.0
    if operators & {"*", "**"}:
        # The square of a year is rounded so coarsely that only a longer step shows its change.
        step *= min(max(ends.low, -ends.high, step) / step, 3e4) ** (2 / 3)
    return _Change(source, column, smooth, (), step, is_steep, bool(calls & _BENT), limits)


def _sums(changes: Sequence[_Change], rows: FittedRows) -> tuple[Matrix, float, int]:
    """For each effect, the weighted sums of its gradient and, last, of itself."""
    estimate = rows.estimate
    weights = np.ones(rows.frame.size) if rows.weights is None else rows.weights
    if estimate.unbounded.any():
        weights = weights * (np.asarray(rows.regressors.weights) > 0)
    sums = [np.zeros((0, rows.design.width + 1))]
    with np.errstate(all="ignore"):
        predictor = estimate.predictor(rows.design, rows.frame, rows.matrix)
        effects = (
            each for change in changes for each in _effects(change, rows, predictor, weights)
        )
        while batch := list(islice(effects, _BATCH)):
            own, slopes = map(np.array, zip(*batch, strict=True))
            if not estimate.link.is_identity:
                own[:, :-1] += column_sums(rows.matrix, slopes, estimate.linear.shift)
                own[:, :-1] += np.outer(slopes.sum(axis=1), estimate.linear.shift)
            sums.append(own)
    return np.vstack(sums), float(weights.sum()), int(np.count_nonzero(weights))


def _effects(
    change: _Change, rows: FittedRows, predictor: Vector, weights: Vector
) -> Iterator[tuple[Vector, Vector]]:
    """Only the terms that hold the predictor are built again.

    So an effect's gradient lacks X'v, where v is the change in each row's weighted slope of
    the link. Each effect comes with its v.
    """
    design, size = rows.design, rows.frame.size
    link, linear = rows.estimate.link, rows.estimate.linear
    codes = {v.code for v in (change.source, *change.variables) if not isinstance(v, str)}
    moving = [columns for columns in design.layout if codes & columns.term.codes]
    old = design.assemble(rows.values, size, only=moving)
    old_share, old_mean = old.times(linear.centered, linear.shift), link.mean(predictor)

    def sums(cells: Cells, level: Values | None, weights: Vector) -> tuple[Vector, Vector]:
        new = design.assemble(_at(change, rows, cells, level), size, only=moving)
        move = new.times(linear.centered, linear.shift) - old_share
        move += _offset_change(change, rows, cells)
        # One far value makes the step long, so a derivative takes the link's own by the chain rule.
        moved = predictor if change.step else predictor + move
        slopes = (link.slope(moved) * weights)[None]
        gradient = column_sums(new, slopes, linear.shift) - column_sums(old, slopes, linear.shift)
        if change.step or link.is_identity:
            changes, v = move * slopes[0], move * link.curvature(moved) * weights
        else:
            # Each row's own mean is taken off, so that the sum of small changes keeps its digits.
            changes, v = (link.mean(moved) - old_mean) * weights, slopes[0]
        is_used = weights != 0
        return np.append(gradient, changes[is_used].sum()), np.where(is_used, v, 0.0)

    if change.step:
        x = np.asarray(rows.frame.numbers(change.column), dtype=float)
        step: Vector | float = change.step
        if change.has_bends and len(values := np.unique(x[~np.isnan(x)])) > 2:
            middle = np.median(values)
            near = np.fmax(abs(x - middle), np.median(abs(values - middle)))
            # Where most values all but coincide, a step of their spread is lost in rounding.
            step = near.clip(_STEP * step, step)
        if change.is_steep_at_zero:
            step = np.minimum(step, np.where(x == 0, 1.0, np.abs(x)))
        low, high = np.clip([x - _STEP * step, x + _STEP * step], *change.limits)
        # A skipped item of a score moves nothing.
        rates = np.where(np.isnan(x), 0.0, weights / (high - low))
        settings = (sums(cells, None, rates) for cells in (low, high))
    else:
        same = np.zeros(size, dtype=np.intp)
        settings = (sums(c[same], same + level, weights) for level, c in enumerate(change.cells))
    first, first_slopes = next(settings)
    yield from ((own - first, slopes - first_slopes) for own, slopes in settings)


def _at(change: _Change, rows: FittedRows, cells: Cells, level: Values | None) -> dict[str, Values]:
    """The variables' values with the predictor set to these cells."""
    design = rows.design
    evaluator = design.evaluator(_moved(change, rows, cells, change.variables), strict=False)
    values = rows.values | {v.code: design.value(v, evaluator) for v in change.variables}
    if not isinstance(change.source, str) and level is not None:
        values[change.source.code] = level
    return values


def _offset_change(change: _Change, rows: FittedRows, cells: Cells) -> Vector | float:
    """A predictor may also be the exposure, as in `years + offset(log(years))`."""
    design, offsets = rows.design, rows.design.formula.offsets
    if change.column not in design.recipe.ties.behind(*offsets) or not change.sets_column:
        return 0.0
    new = design.offsets(_moved(change, rows, cells, offsets), strict=False)
    old = design.offsets(rows.frame)
    return 0.0 if new is None or old is None else new - old


def _moved(change: _Change, rows: FittedRows, cells: Cells, variables: Sequence[Variable]) -> Frame:
    ties, frame = rows.design.recipe.ties, rows.frame
    own = {name: frame[name] for name in (*ties.behind(*variables), *columns_of(variables))}
    block = Block(frame.size, own | {change.column: cells}, unmoved=own if change.step else {})
    return Frame(ties.completed(block, variables), fills=frame.fills)
