"""One design for all groups, with the means and deviations that each group learns on its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.groups.counts import GroupCounts, NoSharedSums, count_groups
from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.members import RegroupedRows, gathering_room
from betahat.analyses.groups.rows import GroupedRows
from betahat.analyses.groups.sums import index_of, look_up
from betahat.design.design import Design, Learned
from betahat.design.evaluation import Evaluator
from betahat.design.frame import Frame
from betahat.errors import DataError
from betahat.estimators.ols.groups.learning import filled, learn_basis
from betahat.estimators.ols.groups.stacks import StackedMoments
from betahat.formula import Call, Expression, Term
from betahat.formula.functions import BASES, function_of
from betahat.formula.transforms import knot_probabilities
from betahat.model.learning import learn, learning_calls, takes_mode
from betahat.numerics.arrays import Indices, Values, Vector
from betahat.passes.rows import Rows

# Past either of these, each group is fitted on its own: a wide factor is then never written out.
_MAX_WIDTH = 128
_MAX_MOMENT_CELLS = 1 << 25
# Larger groups gain nothing from being gathered for a batch.
_MOST_MEAN_ROWS = 4096

# Each group's mean and standard deviation, by the code of an expression.
Spreads = Mapping[str, tuple[Vector, Vector]]


@dataclass(frozen=True, eq=False)
class GroupDesign:
    """A design with the levels of all groups, and what each group learned on its own.

    `index` gives each key its place in the arrays of `transforms` and `scales`. The `bases` and
    the fills of the `imputed` columns are learned from each block, which must hold whole groups.
    """

    design: Design
    bases: Sequence[Call]
    imputed: Mapping[str, bool]
    """For each column, whether it is filled with a mode."""
    index: Mapping[Key, int] = field(default_factory=dict)
    transforms: Spreads = field(default_factory=dict)
    scales: Spreads = field(default_factory=dict)

    @property
    def most_groups(self) -> int:
        """Whose cross-products there is room for."""
        return _MAX_MOMENT_CELLS // (self.design.width + 1) ** 2

    def evaluator(self, rows: GroupedRows) -> Evaluator:
        """A value outside a function's domain is NaN, which shows in its group's sums alone."""
        frame, columns = rows.frame, self.design.recipe.columns
        if self.imputed:
            cells = {n: filled(frame[n], rows, is_factor=f) for n, f in self.imputed.items()}
            frame = Frame.of({name: frame[name] for name in columns} | cells, frame.size)
        learned: dict[str, Any] = {
            code: {"mean": mean, "std": std}
            for code, (mean, std) in self._by_row(self.transforms, rows).items()
        }
        evaluator = Evaluator(frame, columns, strict=False)
        for call in self.bases:
            learned[call.code] = learn_basis(call, evaluator.numbers(call.operands[0]), rows)
        return Evaluator(frame, columns, learned, strict=False)

    def columns(self, rows: GroupedRows) -> tuple[list[Values], dict[str, Indices]]:
        """The columns of [X y], and each factor's level numbers."""
        design, evaluator = self.design, self.evaluator(rows)
        values = {v.code: design.value(v, evaluator) for v in design.formula.variables}
        for code, (mean, std) in self._by_row(self.scales, rows).items():
            values[code] = (values[code] - mean) / std
        response = evaluator.value(design.formula.response.expression)
        levels = {}
        for variable in design.recipe.factors:
            if (unknown := values[variable.code] < 0).any():
                response = np.where(unknown, np.nan, response)
            levels[variable.code] = values[variable.code] = np.maximum(values[variable.code], 0)
        matrix = design.assemble(values, rows.frame.size).beside(response)
        columns = dict(zip(matrix.at.tolist(), matrix.dense, strict=True))
        for factor in matrix.sparse:
            for slot, at in enumerate(factor.at.tolist(), start=1):
                columns[at] = factor.scaled(factor.slots == slot)
        return [columns[at] for at in range(matrix.width)], levels

    def _by_row(self, spreads: Spreads, rows: GroupedRows) -> Spreads:
        if not spreads:
            return {}
        groups = look_up(self.index, rows.keys)[rows.codes]
        return {code: (mean[groups], std[groups]) for code, (mean, std) in spreads.items()}


def shared_design(rows: Rows, grouping: Grouping) -> tuple[GroupDesign, Rows, GroupCounts | None]:
    """With the rows as its passes need them, and their counts if those were taken on the way."""
    recipe = rows.recipe
    formula, options = recipe.formula, recipe.options
    variables = (formula.response, *formula.variables)
    calls = list(dict.fromkeys(c for v in variables for c in learning_calls(v.expression)))
    if (
        len(options.clusters) > 1
        or (options.vcov == "HAC" and options.time is not None)
        or (options.standardize and any(function_of(v.expression).width for v in variables))
        or any(learning_calls(call.operands[0]) for call in calls)
        or any(learning_calls(factor.expression) for factor in recipe.factors)
    ):
        raise NoSharedSums
    bases = [call for call in calls if call.function in BASES]
    knots = {call.code: {"knots": _some_knots(call)} for call in bases}
    design = Design(recipe, Learned(transforms=knots, levels=_all_levels(rows)))
    if len(design.learned.levels) < len(recipe.factors) or not _is_narrow(design):
        raise NoSharedSums
    counts, imputed = None, {}
    if (needs_whole := bases or options.vcov == "HAC") or recipe.fillable:
        counts = count_groups(rows, grouping)[0]
        if counts.read.mean() <= _MOST_MEAN_ROWS and counts.read.max() <= gathering_room(rows):
            imputed = {n: f for n, f in takes_mode(recipe).items() if counts.tally.gaps[n]}
        elif needs_whole:
            raise NoSharedSums
        if needs_whole or imputed:
            sizes = counts.read.tolist()
            rows = RegroupedRows(rows.data, rows.screen, grouping, counts.keys, sizes)
    shared = GroupDesign(design, bases, imputed)
    if centred := {call.code: call.operands[0] for call in calls if call not in bases}:
        index, spreads = _spreads(rows, grouping, shared, centred)
        shared = replace(shared, index=index, transforms=spreads)
    if options.standardize and recipe.numerics:
        numerics = {variable.code: variable.expression for variable in recipe.numerics}
        index, spreads = _spreads(rows, grouping, shared, numerics)
        shared = replace(shared, index=index, scales=spreads)
    return shared, rows, counts


def _some_knots(call: Call) -> list[float]:
    """As many as each group will have, from which a spline takes its width."""
    given: Any = call.settings.get("knots", ())
    return [0, *given, *knot_probabilities(call), 1]


def _all_levels(rows: Rows) -> Mapping[str, Mapping[str, int]]:
    """Each factor's levels over all groups; none if some group's cells stand in the way."""
    recipe = rows.recipe
    if not recipe.factors:
        return {}
    factors = replace(recipe.formula, terms=tuple(Term((v,)) for v in recipe.factors))
    options = replace(recipe.options, missing="drop", standardize=False)
    bare = replace(recipe, formula=factors, options=options, complete=recipe.required)
    try:
        return learn(rows.with_recipe(bare))[0].learned.levels
    except DataError:
        return {}


def _is_narrow(design: Design) -> bool:
    try:
        return 0 < design.width <= _MAX_WIDTH
    except DataError:
        return False


def _spreads(
    rows: Rows, grouping: Grouping, design: GroupDesign, expressions: Mapping[str, Expression]
) -> tuple[dict[Key, int], Spreads]:
    """A deviation near rounding or overflow is NaN, which leaves its group to the exact path."""
    work = partial(_moments, design, expressions)
    counts, sums = count_groups(rows, grouping, work, design.most_groups)
    spreads = {}
    with np.errstate(all="ignore"):
        for code in expressions:
            moments = sums[code]
            count, total, squares = (moments.gram[:, i, j] for i, j in ((0, 0), (0, 1), (1, 1)))
            mean = moments.shift[:, 1] + total / count
            std = np.sqrt((squares - total**2 / count) / (count - 1))
            is_ordinary = (std > 1e-12 * np.abs(mean)) & (np.abs(np.log10(std)) < 100)
            spreads[code] = mean, np.where(is_ordinary, std, np.nan)
    return index_of(counts.keys), spreads


def _moments(
    design: GroupDesign, expressions: Mapping[str, Expression], rows: GroupedRows
) -> dict[str, Any]:
    evaluator, ones = design.evaluator(rows), np.ones(rows.frame.size, dtype=bool)
    return {
        code: StackedMoments.of(
            [ones, evaluator.numbers(expression)], None, rows.codes, len(rows.keys), intercept=True
        )
        for code, expression in expressions.items()
    }
