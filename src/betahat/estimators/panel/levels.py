"""The first pass: which levels a model can use, how they connect, and which lie within clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from betahat.data.blocks import Block
from betahat.design.cell_table import CellTable
from betahat.design.design import Design, Learned
from betahat.design.factors import Factor, term_cells
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.design.screening import Tally
from betahat.errors import FormulaError
from betahat.estimators.panel.equations import NormalEquations
from betahat.formula import Expression, Name
from betahat.messages import Text
from betahat.model.learning import learning_calls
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
        return _numbers(self.factors, design, frame)


@dataclass(frozen=True, eq=False)
class LevelSurvey:
    levels: AbsorbedLevels
    equations: NormalEquations
    rows: Rows
    tally: Tally
    shift: Vector
    """A rough mean of each dense column."""
    log_rates: Sequence[Vector]
    """For counts, the effects that roughly fit them without the predictors."""


def survey_levels(rows: Rows, design: Design, blocks: Blocks, *, counts: bool) -> LevelSurvey:
    """If the response holds `counts`, a level in which all are 0 is set aside."""
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    table = _tabulate(rows, design, blocks, counts)
    numbers, sums, is_weighted = table.numbers, table.sums, "weights" in table.sums
    equations = counted = NormalEquations(numbers, sums.get("weights", sums["rows"]))
    if is_weighted and len(numbers) > 2:
        # Weights of very different sizes could hide a connection, or feign one.
        counted = NormalEquations(numbers, sums["rows"])
    rank, null = counted.rank()
    nested = [own for own in numbers if any(_lies_within(own, group) for group in table.groups)]
    within = rank if len(nested) == len(numbers) else _rank(nested)
    sizes: Any = (
        [np.bincount(own, sums["rows"]) for own in numbers] if is_weighted else counted.totals
    )
    sizes = [own.astype(np.intp) for own in sizes]
    levels = AbsorbedLevels(table.factors, sizes, rank, within - 1, null, *table.lost)
    rows, tally, (total, count) = table.rows, table.tally, table.sample
    if any(table.lost):
        # A shift that came from an extreme singleton would cost the other rows digits.
        tally, (total, count) = rows.reduce_blocks(partial(_recount, rows.screen, blocks))
    rates = _log_rates(numbers, sums["counts"], sums["exposure"]) if counts else []
    return LevelSurvey(levels, equations, rows, tally, total / count, rates)


def usable_rows(rows: Rows, *, counts: bool) -> Rows:
    """Those that `survey_levels` will keep, known before anything is learned from them."""
    formula = rows.recipe.formula
    if not formula.absorbed:
        return rows
    # A response such as scale(y) cannot be read yet, and is no count.
    counts = counts and not learning_calls(formula.response.expression)
    return _tabulate(rows, Design(rows.recipe, Learned()), None, counts).rows


def in_levels(factors: Sequence[Factor], design: Design, frame: Frame) -> Mask:
    """The rows whose levels are all among those of the `factors`."""
    found: Mask = np.logical_and.reduce([own >= 0 for own in _numbers(factors, design, frame)])
    return found


def _numbers(factors: Sequence[Factor], design: Design, frame: Frame) -> list[Indices]:
    pairs = zip(factors, design.formula.absorbed, strict=True)
    return [factor(term_cells(design, frame, term, strict=False)) for factor, term in pairs]


@dataclass(frozen=True, eq=False)
class _LevelTable:
    """A line for each combination of levels and clusters among the usable `rows`."""

    rows: Rows
    factors: Sequence[Factor]
    numbers: Sequence[Indices]
    groups: Sequence[Indices]
    sums: dict[str, Vector]
    lost: Sequence[int]
    """The singletons; the rows of levels that hold only zeros, and those levels."""
    tally: Tally
    sample: Any
    """This and the `tally` include the rows that were set aside."""


def _tabulate(rows: Rows, design: Design, blocks: Blocks | None, counts: bool) -> _LevelTable:
    terms = [[v.expression for v in term.variables] for term in design.formula.absorbed]
    if any(map(learning_calls, chain(*terms))):
        raise FormulaError(Text("formula.usage_absorbed"))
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
        rows = rows.only(partial(in_levels, factors, design))
    lost = singletons, zero_rows, zero_levels
    return _LevelTable(rows, factors, numbers, groups, sums, lost, tally, sample)


def _cells(
    screen: Screen,
    design: Design,
    blocks: Blocks | None,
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
    return screened.tally, table, _sample(blocks, frame)


def _recount(screen: Screen, blocks: Blocks, block: Block, offset: int) -> tuple[Tally, Any]:
    screened = screen(block, offset)
    return screened.tally, _sample(blocks, screened.used)


def _sample(blocks: Blocks | None, frame: Frame) -> tuple[Vector, int] | None:
    """The column sums of a few rows, and their number. A shift would fill a sparse column."""
    if not (blocks and frame.size):
        return None
    few = np.arange(0, frame.size, frame.size // 16 + 1)
    rows = few if frame.rows is None else frame.rows[few]
    sample = Frame(frame.block, frame.offset, rows, frame.fills)
    matrix = blocks(sample)
    return replace(matrix, sparse=()).to_array().sum(axis=0), len(few)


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
