"""The first pass: which levels a model can use, how they connect, and which lie within clusters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from betahat.data.blocks import Block
from betahat.design.cell_table import CellTable
from betahat.design.design import Design
from betahat.design.factors import Factor, term_cells
from betahat.design.frame import Frame
from betahat.design.screening import Tally
from betahat.errors import FormulaError
from betahat.estimators.panel.equations import NormalEquations
from betahat.formula import Name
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
    terms = design.formula.absorbed
    for part in (part for t in terms for v in t.variables for part in v.expression.walk()):
        if function_of(part).learns:
            raise FormulaError(Text("formula.usage_absorbed"))
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    clusters = [role.column for role in design.recipe.roles if role.name == "cluster"]
    own_terms = [[v.expression for v in term.variables] for term in terms]
    unsettled = [name for name in clusters if not all(Name(name) in each for each in own_terms)]
    further = [name for name in unsettled if [Name(name)] not in own_terms]
    work = partial(_cells, rows.screen, design, blocks, further, counts)
    tally, table, sample = rows.reduce_blocks(work)
    require_rows(tally, design.recipe, 1)
    assert table
    rows, remaining = rows.knowing(tally), iter(table.columns())
    is_weighted = design.recipe.options.weights is not None
    names = ["rows", *["weights"] * is_weighted, *["counts", "exposure"] * counts]
    sums = dict(zip(names, table.sums(), strict=True))
    crossed = [Factor.of(list(islice(remaining, len(term.variables)))) for term in terms]
    factors, numbers = [factor for factor, _ in crossed], [own for _, own in crossed]
    groups = [own for _, own in remaining]

    kept, singletons, zero_rows, zero_levels = _usable_lines(numbers, sums)
    if not kept.any():
        key = "only_zeros" if zero_rows > singletons else "only_singletons"
        raise NothingToFitError(Text(f"panel.{key}", terms=[term.joined for term in terms]))
    if not kept.all():
        groups, sums = [own[kept] for own in groups], {k: v[kept] for k, v in sums.items()}
        for j, own in enumerate(numbers):
            present = np.bincount(own[kept], minlength=len(factors[j])) > 0
            factors[j], numbers[j] = factors[j].keeping(present), (present.cumsum() - 1)[own[kept]]

    sizes, weights = list(map(len, factors)), sums.get("weights", sums["rows"])
    equations = NormalEquations(numbers, weights)
    # Weights of very different sizes could hide a connection, or feign one.
    is_even = len(terms) < 3 or not is_weighted
    unweighted = equations if is_even else NormalEquations(numbers, sums["rows"])
    redundant, null = unweighted.redundancy()
    rank = sum(sizes) - redundant
    groups += [numbers[own_terms.index([Name(n)])] for n in unsettled if n not in further]
    nested = [
        j
        for j, own in enumerate(numbers)
        if any(Name(name) in own_terms[j] for name in clusters)
        or any(_lies_within(own, sizes[j], group) for group in groups)
    ]
    within = rank if len(nested) == len(terms) else _rank([numbers[j] for j in nested])
    each = [np.bincount(n, sums["rows"]) for n in numbers] if is_weighted else equations.totals
    each = [own.astype(np.intp) for own in each]
    lost = singletons, zero_rows, zero_levels
    levels = AbsorbedLevels(factors, each, rank, within - 1, null, *lost)
    if not kept.all():
        rows = rows.only(partial(levels.usable, design))
        tally = rows.tally()
    rates = _log_rates(numbers, sums["counts"], sums["exposure"]) if counts else []
    return LevelSurvey(levels, equations, rows, tally, sample[0] / sample[1], rates)


def _cells(
    screen: Screen,
    design: Design,
    blocks: Blocks,
    clusters: Sequence[str],
    counts: bool,
    block: Block,
    offset: int,
) -> tuple[Tally, CellTable | None, Any]:
    screened = screen(block, offset)
    if not (frame := screened.used).size:
        return screened.tally, None, None
    columns = [c for term in design.formula.absorbed for c in term_cells(design, frame, term)]
    ones, weights = np.broadcast_to(1.0, frame.size), design.weights(frame)
    sums = [ones] if weights is None else [ones, weights]
    if counts:
        offsets = design.offsets(frame)
        exposure = ones if offsets is None else np.exp(offsets.clip(-200, 200))
        sums += [np.asarray(design.response(frame), dtype=float), exposure]
    table = CellTable([([*columns, *(frame[name] for name in clusters)], sums)])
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


def _lies_within(levels: Indices, size: int, groups: Indices) -> bool:
    group_of = np.empty(size, dtype=np.intp)
    for lines in (slice(1000), slice(None)):
        group_of[levels[lines]] = groups[lines]
        if (group_of[levels[lines]] != groups[lines]).any():
            return False
    return True


def _rank(numbers: Sequence[Indices]) -> int:
    """Of these factors' dummies and a constant."""
    sizes = [int(own.max()) + 1 for own in numbers]
    if len(sizes) < 2:
        return max(sizes, default=1)
    return sum(sizes) - NormalEquations(numbers, np.ones(len(numbers[0]))).redundancy()[0]
