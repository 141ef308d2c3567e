"""The first pass: which levels a model can use, how they connect, and which lie within clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from betahat.data.blocks import Block
from betahat.design.cell_table import CellTable
from betahat.design.design import Design
from betahat.design.factors import Factor, term_cells
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.design.screening import Tally
from betahat.errors import FormulaError
from betahat.estimators.panel.equations import NormalEquations
from betahat.formula import Expression, Name
from betahat.formula.functions import function_of
from betahat.messages import Text
from betahat.model.notes import NothingToFitError, require_rows
from betahat.numerics.arrays import Indices, Mask, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.rows import Rows, Screen

Blocks = Callable[[Frame], BlockMatrix]


@dataclass(frozen=True, eq=False)
class AbsorbedLevels:
    """The levels that got an effect, and the count of the rows that were set aside."""

    factors: Sequence[Factor]
    counts: Sequence[Indices]
    """The rows of each level."""
    rank: int
    nested: int
    """Of the `rank`, what lies within clusters, less the one that stands for an intercept."""
    null: Sequence[Vector] | None
    """Effects that sum to 0 just for the combinations of levels that have a prediction."""
    singletons: int
    zero_rows: int
    zero_levels: int

    def numbers(self, design: Design, frame: Frame) -> list[Indices]:
        """-1 for a row whose level has no effect."""
        pairs = zip(self.factors, design.formula.absorbed, strict=True)
        return [factor(term_cells(design, frame, term, strict=False)) for factor, term in pairs]

    def usable(self, design: Design, frame: Frame) -> Mask:
        usable: Mask = np.logical_and.reduce([own >= 0 for own in self.numbers(design, frame)])
        return usable


@dataclass(frozen=True, eq=False)
class LevelSurvey:
    levels: AbsorbedLevels
    equations: NormalEquations
    rows: Rows
    tally: Tally
    shift: Vector
    """A rough mean of each column."""
    log_rates: Sequence[Vector]
    """For counts, the effects that roughly fit them without the predictors."""


def survey_levels(rows: Rows, design: Design, blocks: Blocks, *, counts: bool) -> LevelSurvey:
    """If the response holds `counts`, a level in which all are 0 is set aside."""
    terms = [[v.expression for v in term.variables] for term in design.formula.absorbed]
    if any(function_of(part).learns for own in chain(*terms) for part in own.walk()):
        raise FormulaError(Text("formula.usage_absorbed"))
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    clusters = [Name(role.column) for role in design.recipe.roles if role.name == "cluster"]
    keys = list(dict.fromkeys(chain(*terms, clusters)))
    work = partial(_cells, rows.screen, design, blocks, keys, counts)
    tally, table, sample = rows.reduce_blocks(work)
    require_rows(tally, design.recipe, 1)
    assert table
    rows, columns = rows.knowing(tally), dict(zip(keys, table.columns(), strict=True))
    is_weighted = design.recipe.options.weights is not None
    names = ["rows", *["weights"] * is_weighted, *["counts", "exposure"] * counts]
    sums = dict(zip(names, table.sums(), strict=True))
    crossed = [Factor.of([columns[key] for key in term]) for term in terms]
    factors, numbers = [factor for factor, _ in crossed], [own for _, own in crossed]
    groups = [columns[key][1] for key in clusters]

    kept, singletons, zero_rows, zero_levels = _usable_lines(numbers, sums)
    if not kept.any():
        key = "only_zeros" if zero_rows > singletons else "only_singletons"
        raise NothingToFitError(
            Text(f"panel.{key}", terms=[term.joined for term in design.formula.absorbed])
        )
    if not kept.all():
        groups, sums = [own[kept] for own in groups], {k: v[kept] for k, v in sums.items()}
        for j, own in enumerate(numbers):
            present, numbers[j] = occurring(own[kept])
            factors[j] = factors[j].keeping(present)

    equations = counted = NormalEquations(numbers, sums.get("weights", sums["rows"]))
    if is_weighted and len(terms) > 2:
        # Weights of very different sizes could hide a connection, or feign one.
        counted = NormalEquations(numbers, sums["rows"])
    rank, null = counted.rank()
    nested = [own for own in numbers if any(_lies_within(own, group) for group in groups)]
    within = rank if len(nested) == len(terms) else _rank(nested)
    sizes: Any = (
        [np.bincount(own, sums["rows"]) for own in numbers] if is_weighted else counted.totals
    )
    sizes, lost = [own.astype(np.intp) for own in sizes], (singletons, zero_rows, zero_levels)
    levels = AbsorbedLevels(factors, sizes, rank, within - 1, null, *lost)
    if not kept.all():
        rows = rows.only(partial(levels.usable, design))
        tally = rows.tally()
    rates = _log_rates(numbers, sums["counts"], sums["exposure"]) if counts else []
    return LevelSurvey(levels, equations, rows, tally, sample[0] / sample[1], rates)


def _cells(
    screen: Screen,
    design: Design,
    blocks: Blocks,
    keys: Sequence[Expression],
    counts: bool,
    block: Block,
    offset: int,
) -> tuple[Tally, CellTable | None, Any]:
    screened = screen(block, offset)
    if not (frame := screened.used).size:
        return screened.tally, None, None
    ones, weights = np.broadcast_to(1.0, frame.size), design.weights(frame)
    sums = [ones] if weights is None else [ones, weights]
    if counts:
        offsets = design.offsets(frame)
        exposure = ones if offsets is None else np.exp(offsets.clip(-200, 200))
        sums += [np.asarray(design.response(frame), dtype=float), exposure]
    table = CellTable([(list(map(design.evaluator(frame).value, keys)), sums)])
    few = np.arange(0, frame.size, frame.size // 16 + 1)
    sample = Frame(block, offset, few if frame.rows is None else frame.rows[few], frame.fills)
    return screened.tally, table, (blocks(sample).to_array().sum(axis=0), len(few))


def _usable_lines(
    numbers: Sequence[Indices], sums: dict[str, Vector]
) -> tuple[Mask, int, int, int]:
    """The lines to keep; the singletons; the rows of levels that hold only zeros, and those levels.

    Setting rows aside can leave further levels with one row, or with zeros alone.
    """
    kept, rows = np.ones(len(numbers[0]), dtype=bool), sums["rows"]
    singletons = zero_rows = zero_levels = 0
    while True:
        for own in numbers if "counts" in sums else ():
            empty = kept & (np.bincount(own, sums["counts"] * kept) == 0)[own]
            zero_rows += int(rows[empty].sum())
            zero_levels += len(np.unique(own[empty]))
            kept &= ~empty
        found = _drop_singletons(numbers, kept, rows)
        singletons += found
        if not (found and "counts" in sums):
            return kept, singletons, zero_rows, zero_levels


def _drop_singletons(numbers: Sequence[Indices], kept: Mask, rows: Vector) -> int:
    """The sum of the places of a level's lines names its last one, so a chain takes no search."""
    rows = rows if kept.all() else kept * rows
    counts = [np.bincount(own, rows) for own in numbers]
    if not any((own == 1).any() for own in counts):
        return 0
    places = [np.bincount(own, np.arange(len(kept)) * kept) for own in numbers]
    lone, dropped = [place[count == 1] for place, count in zip(places, counts, strict=True)], 0
    while len(lines := np.unique(np.concatenate(lone)).astype(np.intp)):
        kept[lines], dropped, lone = False, dropped + len(lines), []
        for own, count, place in zip(numbers, counts, places, strict=True):
            levels = own[lines]
            np.subtract.at(count, levels, 1)
            np.subtract.at(place, levels, lines)
            lone.append(place[levels[count[levels] == 1]])
    return dropped


def _log_rates(numbers: Sequence[Indices], counts: Vector, fitted: Vector) -> list[Vector]:
    """By two rounds of iterative proportional fitting."""
    totals = [np.bincount(own, counts) for own in numbers]
    rates = [np.zeros(len(total)) for total in totals]
    for own, total, rate in 2 * [*zip(numbers, totals, rates, strict=True)]:
        ratios = total / np.bincount(own, fitted)
        rate += np.log(ratios)
        fitted = fitted * ratios.take(own)
    return rates


def _lies_within(levels: Indices, groups: Indices) -> bool:
    group_of = np.empty(len(levels), dtype=np.intp)
    for lines in () if levels is groups else (slice(1000), slice(None)):
        group_of[levels[lines]] = groups[lines]
        if (group_of[levels[lines]] != groups[lines]).any():
            return False
    return True


def _rank(numbers: Sequence[Indices]) -> int:
    """Of these factors' dummies and a constant."""
    if len(numbers) < 2:
        return int(numbers[0].max()) + 1 if numbers else 1
    return NormalEquations(numbers, np.ones(len(numbers[0]))).rank()[0]
