"""What a recipe must learn from the training rows before its first column can be built."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.data.blocks import Block, Codes, Kind
from betahat.design.columns import MAX_COLUMNS
from betahat.design.constants import ends
from betahat.design.design import Design, Learned
from betahat.design.evaluation import Evaluator, Transforms
from betahat.design.frame import Fills, Frame
from betahat.design.kinds import column_of, kind_of, level_columns
from betahat.design.labelled import as_level
from betahat.design.levels import count_codes, in_order, label
from betahat.design.recipe import Recipe
from betahat.errors import DataError, FormulaError, Note, OptionError
from betahat.formula import Call, Expression, Formula, Name, Variable
from betahat.formula.functions import LEARNED, function_of, unwrapped
from betahat.formula.transforms import Learner, divisor, knot_probabilities
from betahat.messages import Text, some
from betahat.model.notes import lost_levels_note, require_rows
from betahat.numerics.arrays import Values
from betahat.numerics.summaries import Spread
from betahat.passes.quantiles import quantiles
from betahat.passes.rows import Rows, Screen


def learn(rows: Rows) -> tuple[Design, Rows, list[Note]]:
    """The design, and the rows with their gaps filled. Nothing to learn costs no pass."""
    recipe = rows.recipe
    if recipe.options.standardize:
        require_centring_harmless(recipe)
    fills = _learn_fills(rows) if recipe.fillable else {}
    rows = rows.filled(fills)
    calls = _calls_to_learn(recipe.formula)
    # Means, spreads and knots are those of the rows that are fitted. Finding these costs a pass.
    usable = rows.estimator.usable_rows(rows) if calls or recipe.options.standardize else rows
    learned = Learned(fills, _learn_transforms(usable, calls))
    if not (recipe.factors or recipe.options.standardize):
        return Design(recipe, learned), rows, []
    tally, counts, eligible, spreads = rows.reduce_blocks(
        partial(_survey, rows.screen, learned.transforms)
    )
    require_rows(tally, recipe, 1)
    if spreads and usable.screen.usable != rows.screen.usable:
        spreads = usable.reduce_blocks(partial(_survey, usable.screen, learned.transforms))[-1]
    levels = {v.code: _order_levels(v, counts[v.code], recipe) for v in recipe.factors}
    lost = {
        v: _sorted(v.expression, eligible[v.code].keys() - counts[v.code].keys(), recipe)
        for v in recipe.factors
    }
    scales = {code: [[s.mean, divisor(s, code)] for s in found] for code, found in spreads.items()}
    design = Design(recipe, replace(learned, levels=levels, scales=scales))
    return design, rows.knowing(tally), lost_levels_note(lost)


def takes_mode(recipe: Recipe) -> dict[str, bool]:
    """For each column that may be imputed, whether its mode fills it, and not its median."""
    # The median of a column that is also a factor need not be one of its levels.
    as_levels = {name for v in recipe.factors for name in level_columns([v.expression])}
    kinds = {name: recipe.columns[name].kind for name in recipe.fillable}
    return {n: n in as_levels or kind in (Kind.TEXT, Kind.BOOLEAN) for n, kind in kinds.items()}


def _learn_fills(rows: Rows) -> Fills:
    """Each factor's mode and each number's median, over the rows that have a response."""
    recipe, by_mode = rows.recipe, takes_mode(rows.recipe)
    factors, numbers = ([n for n in by_mode if by_mode[n] == own] for own in (True, False))
    fills: dict[str, Any] = {}
    if numbers:
        visit = partial(_visit_values, rows, [Name(name) for name in numbers], {})
        medians = quantiles(visit, [[0.5]] * len(numbers))
        fills |= {n: float(m[0]) for n, m in zip(numbers, medians, strict=True) if m[0] == m[0]}
    for name, counts in rows.reduce(partial(_count_cells, factors)).items() if factors else ():
        if counts:
            fills[name] = min(counts, key=lambda value: (-counts[value], value))
    if empty := [name for name in by_mode if name not in fills]:
        require_rows(rows.tally(), recipe, 1)
        raise DataError(Text("fitting.nothing_to_impute", column=empty[0]))
    # A stored 0.7 must fill with 0.7, also in new rows of double precision.
    single = (name for name in fills if recipe.columns[name].single_precision)
    return fills | {name: float(str(np.float32(fills[name]))) for name in single}


def _count_cells(names: Sequence[str], frame: Frame) -> dict[str, Counter[Any]]:
    found: dict[str, Counter[Any]] = {}
    for name in names:
        cells = frame[name]
        if isinstance(cells, Codes):
            found[name] = _count_levels(cells, name)
        else:
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            found[name] = Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    return found


def _visit_values(
    rows: Rows,
    expressions: Sequence[Expression],
    transforms: Transforms,
    work: Callable[[Sequence[Values]], Any],
) -> Any:
    return rows.reduce(partial(_on_values, rows.recipe, expressions, transforms, work))


def _on_values(
    recipe: Recipe,
    expressions: Sequence[Expression],
    transforms: Transforms,
    work: Callable[[Sequence[Values]], Any],
    frame: Frame,
) -> Any:
    evaluator = Evaluator(frame, recipe.columns, transforms)
    return work([values[~np.isnan(values)] for values in map(evaluator.numbers, expressions)])


def learning_calls(expression: Expression) -> list[Call]:
    return [x for x in expression.walk() if isinstance(x, Call) and x.function in LEARNED]


def _calls_to_learn(formula: Formula) -> list[Call]:
    variables = [v for v in (formula.response, *formula.variables) if v.expression.operands]
    return list(dict.fromkeys(c for v in variables for c in learning_calls(v.expression)))


def _learn_transforms(rows: Rows, waiting: Sequence[Call]) -> Transforms:
    """A round of passes for each depth at which learning calls stand inside one another."""
    learned: dict[str, Any] = {}
    while waiting:
        ready = [c for c in waiting if all(x.code in learned for x in learning_calls(c)[:-1])]
        waiting = [call for call in waiting if call not in ready]
        visit = partial(_visit_values, rows, [c.operands[0] for c in ready], dict(learned))
        states = visit(partial(_summarize, ready))
        if not states[0]:
            require_rows(rows.tally(), rows.recipe, 1)
        for call, state in zip(ready, states[1:], strict=True):
            learned[call.code] = _learner(call).conclude(call, state)
        if splines := [call for call in ready if knot_probabilities(call)]:
            visit = partial(_visit_values, rows, [c.operands[0] for c in splines], dict(learned))
            shares = list(map(knot_probabilities, splines))
            for call, knots in zip(splines, quantiles(visit, shares), strict=True):
                learned[call.code]["knots"][1:1] = knots.tolist()
    return learned


def _learner(call: Call) -> Learner:
    learner = function_of(call).learns
    assert learner
    return learner


def _summarize(calls: Sequence[Call], vectors: Sequence[Values]) -> tuple[Any, ...]:
    pairs = zip(calls, vectors, strict=True)
    return len(vectors[0]), *(_learner(call).summarize(call, values) for call, values in pairs)


def _survey(screen: Screen, transforms: Transforms, block: Block, offset: int) -> tuple[Any, ...]:
    """The tally, the levels of the used rows and of the eligible ones, and the spreads."""
    recipe, screened = screen.recipe, screen(block, offset)
    used = Evaluator(screened.used, recipe.columns, transforms)
    counts = eligible = {
        v.code: _count_levels(used.codes(v.expression), v.text) for v in recipe.factors
    }
    if screened.eligible is not screened.used:
        wider = Evaluator(screened.eligible, recipe.columns, transforms, strict=False)
        eligible = {
            v.code: _count_levels(wider.codes(v.expression), v.text) for v in recipe.factors
        }
    spreads = {
        v.code: tuple(map(Spread.of, np.atleast_2d(used.numbers(v.expression))))
        for v in (recipe.numerics if recipe.options.standardize else ())
    }
    return screened.tally, counts, eligible, spreads


def _count_levels(cells: Codes, name: str) -> Counter[str]:
    counts = count_codes(cells)
    present = np.flatnonzero(counts)
    if len(present) > MAX_COLUMNS:
        raise DataError(Text("fitting.too_many_levels", name=name, limit=MAX_COLUMNS))
    return Counter({cells.labels[code]: int(counts[code]) for code in present.tolist()})


def _sorted(expression: Expression, labels: Any, recipe: Recipe) -> list[str]:
    declared = (
        function_of(unwrapped(expression)).levels or recipe.columns[expression.columns[0]].order
    )
    return in_order(labels, kind_of(expression, recipe.columns), declared)


def _order_levels(variable: Variable, counts: Counter[str], recipe: Recipe) -> dict[str, int]:
    expression, rows = variable.expression, counts.total()
    if len(counts) > max(0.9 * rows, 20):
        values = {"name": variable.text, "levels": len(counts), "rows": rows}
        raise DataError(Text("fitting.identifier", **values))
    levels = _sorted(expression, counts, recipe)
    if isinstance(expression, Call) and "ref" in expression.settings:
        typed = _reference(expression, recipe)
        alike = [level for level in levels if level.casefold() == typed.casefold()]
        reference = alike[0] if len(alike) == 1 else typed
        if reference not in counts:
            values = {"name": variable.text, "level": typed, "levels": some(levels, 20)}
            raise FormulaError(Text("fitting.unknown_reference", **values))
        levels.sort(key=lambda level: level != reference)
    return {level: counts[level] for level in levels}


def _reference(factor: Call, recipe: Recipe) -> str:
    """The level that `ref` stands for: it may be a label's code, or a period in any spelling."""
    value: Any = factor.settings["ref"]
    column = column_of(factor, recipe.columns)
    if column.kind is Kind.DATE:
        with suppress(ValueError):
            return label(ends(value, column)[0], Kind.DATE)
    level = as_level(value, column)
    return level.removesuffix("년") if column.unit == "years" else level


def lacking_margin(formula: Formula, codes: Collection[str]) -> dict[str, Any] | None:
    """The `name` of one of `codes` whose centring would change the fit, and the `lacking` term.

    Centring x adds a multiple of each of its terms without x, so the model must hold those.
    """
    present = {term.codes for term in formula.terms}
    if formula.has_constant:
        present.add(frozenset())
    for term in formula.terms:
        for variable in term.variables:
            if variable.code in codes and term.codes - {variable.code} not in present:
                rest = ":".join(v.text for v in term.variables if v != variable)
                return {"name": variable.text, "lacking": rest or Text("fitting.an_intercept")}
    return None


def require_centring_harmless(recipe: Recipe) -> None:
    if found := lacking_margin(recipe.formula, {v.code for v in recipe.numerics}):
        raise OptionError(Text("fitting.cannot_centre", **found))
