"""Which rows train and which test: the same rows that scikit-learn's splitters choose."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np

from betahat.analyses.validate.scheme import LEAVE_ONE_OUT, MAX_SPLITS, Scheme
from betahat.design.cell_table import CellTable, cells_in
from betahat.design.columns import MAX_COLUMNS
from betahat.design.design import Design
from betahat.design.factors import Numbering
from betahat.design.frame import Frame
from betahat.design.periods import times_in
from betahat.design.screening import Tally
from betahat.errors import DataError, OptionError
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.learning import learn
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices, Mask, Values, Vector
from betahat.passes.quantiles import quantiles
from betahat.passes.rows import Rows

FOLDS, _TIME_FOLDS, _FEW_TIMES = 10, 5, 32
_UNUSED = -1
# The part that is never tested, and trains every split.
_ALWAYS = 0

# The part of each row of a frame.
Placer = Callable[[Frame], Values]


@dataclass(frozen=True, eq=False)
class Splits:
    """Each row of the source lies in one part, and split i tests part i + 1.

    It trains on all other parts, or, forward in time, on the rows whose response is known
    before that part begins.
    """

    scheme: Scheme
    parts: Values
    count: int
    placer: Placer | None = None
    """How a row's group or time gives its part."""
    delayed: Self | None = None
    """For a response such as `lead(y, 8)`, each row in the part in which that becomes known."""

    @classmethod
    def testing_all(cls, rows: Mask, scheme: Scheme) -> Self:
        """One split that tests these rows, for a model that was fitted by other means."""
        return cls(scheme, np.where(rows, np.int8(1), np.int8(_UNUSED)), 1)

    def __len__(self) -> int:
        return self.count

    @property
    def is_forward(self) -> bool:
        return self.scheme.time is not None

    @property
    def known(self) -> Self:
        """The parts that decide which splits a row trains."""
        return self.delayed or self

    def trains(self, split: int, parts: Values) -> Mask:
        """Whether the rows of each of these `known` parts train this split."""
        others = parts <= split if self.is_forward else parts != split + 1
        mask: Mask = others & (parts != _UNUSED)
        return mask

    def training(self, split: int) -> Mask:
        return self.trains(split, self.known.parts)

    @property
    def unused(self) -> Mask:
        mask: Mask = self.parts == _UNUSED
        return mask

    def testing(self, split: int) -> Mask:
        mask: Mask = self.parts == split + 1
        return mask

    def parts_of(self, frame: Frame) -> Values:
        parts = self.parts[frame.offset : frame.offset + frame.block.size]
        return parts if frame.rows is None else parts[frame.rows]

    def divide(self, frame: Frame, wanted: range) -> tuple[Indices, list[slice]]:
        """The frame's rows in the `wanted` parts, part after part, and each part's slice."""
        parts = self.parts_of(frame)
        ends = np.cumsum(np.bincount(parts + 1, minlength=wanted.stop + 1))
        ends = ends[wanted.start : wanted.stop + 1]
        order = np.argsort(parts, kind="stable")[ends[0] : ends[-1]]
        return order, list(starmap(slice, pairwise((ends - ends[0]).tolist())))

    def widened(self, rows: Rows) -> Self:
        """For rows that include these. The new ones train wherever their group or time allows."""
        parts = _place(rows, self.placer or _anywhere)
        parts = np.where(self.parts == _UNUSED, parts, self.parts)
        if delayed := self.delayed:
            delayed = delayed.widened(
                rows.looking_ahead(str(self.scheme.time), self.scheme.ahead)[0]
            )
        return replace(self, parts=parts, delayed=delayed)


def plan(rows: Rows, scheme: Scheme, tally: Tally | None = None) -> Splits:
    """A `tally` of the rows, where there is one, saves a pass."""
    return next(repeated_plans(rows, scheme, tally))


def repeated_plans(rows: Rows, scheme: Scheme, tally: Tally | None = None) -> Iterator[Splits]:
    """As many as the scheme has repeats."""
    tally = tally or rows.tally()
    require_rows(tally, rows.recipe, 1)
    if scheme.time is not None:
        yield _by_time(rows, scheme, tally.used)
        return
    # The legacy generator is scikit-learn's, and NumPy promises never to change its stream.
    chance = np.random.RandomState(scheme.used_seed or 0)
    if scheme.group is not None:
        ((groups, _),), (sizes,) = rows.reduce(partial(_group_sizes, scheme.group)).pooled()
        for _ in range(scheme.repeats or 1):
            yield _by_group(rows, scheme, groups, sizes, chance)
        return
    used, classes = used_rows(rows, tally), strata(rows)
    for _ in range(scheme.repeats or 1):
        dealt, count = _deal(tally.used, scheme, Text("validation.rows"), chance, classes)
        parts = np.full(len(used), _UNUSED, dtype=dealt.dtype)
        parts[used] = dealt
        yield Splits(scheme, parts, count)


@overridable("validate")
def strata(rows: Rows) -> Values | None:
    """For each of the rows, a class such as the event, whose share every random split keeps."""
    return None


def used_rows(rows: Rows, tally: Tally) -> Mask:
    """For each row of the source, whether it is one of `rows`."""
    if tally.used == tally.read:
        return np.ones(tally.read, dtype=bool)
    mask: Mask = _place(rows, _anywhere) == _ALWAYS
    return mask


def _held_out(share: float, total: int, units: Text) -> int:
    size = math.ceil(share * total)
    if size >= total:
        values = {"value": share, "total": total, "units": units}
        raise OptionError(Text("validation.nothing_to_train", **values))
    return size


def _fold_count(scheme: Scheme, total: int, units: Text) -> int:
    folds = total if scheme.folds == LEAVE_ONE_OUT else int(scheme.folds or min(FOLDS, total))
    if folds > total:
        raise OptionError(Text("validation.too_many_folds", folds=folds, total=total, units=units))
    if folds > MAX_SPLITS:
        raise OptionError(Text("validation.folds_limit", folds=folds, limit=MAX_SPLITS))
    return folds


def _part_type(count: int) -> Any:
    return np.int8 if count < 126 else np.int16


def _deal(
    total: int,
    scheme: Scheme,
    units: Text,
    chance: np.random.RandomState,
    classes: Values | None = None,
) -> tuple[Values, int]:
    """The part of each of `total` rows or groups, and the number of splits."""
    if scheme.holdout is not None:
        sizes = [_held_out(scheme.holdout, total, units)]
    else:
        folds = _fold_count(scheme, total, units)
        sizes = [total // folds + (i < total % folds) for i in range(folds)]
    # Machine words shuffle fastest; half words halve the memory where it matters.
    order: Values = np.arange(total, dtype=np.uint32 if 2**24 < total < 2**32 else np.intp)
    chance.shuffle(order)
    if classes is not None:
        order = _interleaved(order, classes[order])
    parts, start = np.full(total, _ALWAYS, dtype=_part_type(len(sizes))), 0
    for part, size in enumerate(sizes, 1):
        parts[order[start : start + size]] = part
        start += size
    return parts, len(sizes)


def _interleaved(order: Values, classes: Values) -> Values:
    """`order` with each class spread evenly along it, so that any stretch has the same shares."""
    places = np.empty(len(order))
    for value in np.unique(classes):
        members = np.flatnonzero(classes == value)
        places[members] = (np.arange(len(members)) + 0.5) / len(members)
    return order[np.argsort(places, kind="stable")]


def _by_group(
    rows: Rows, scheme: Scheme, groups: Numbering, sizes: Vector, chance: np.random.RandomState
) -> Splits:
    units = Text("validation.groups_of", column=scheme.group)
    if len(groups) < 2:
        raise OptionError(Text("validation.one_group", column=scheme.group))
    if scheme.used_seed is None:
        count = _fold_count(scheme, len(groups), units)
        parts = _balance(sizes.astype(int).tolist(), count)
    else:
        parts, count = _deal(len(groups), scheme, units, chance)
    # A group that the numbering lacks takes the last entry.
    placer = partial(_group_parts, str(scheme.group), groups, np.insert(parts, len(parts), _ALWAYS))
    return Splits(scheme, _place(rows, placer), count, placer)


def _balance(sizes: Sequence[int], count: int) -> Values:
    """Each group, the largest first, goes to the fold that has the fewest rows so far."""
    parts = np.empty(len(sizes), dtype=_part_type(count))
    loads = [(0, part) for part in range(1, count + 1)]
    for group in np.argsort(sizes, kind="stable")[::-1].tolist():
        load, part = loads[0]
        parts[group] = part
        heapq.heapreplace(loads, (load + sizes[group], part))
    return parts


def _group_sizes(column: str, frame: Frame) -> Any:
    if not frame.size:
        return None
    cells, places, _ = cells_in([frame[column]])
    return CellTable([(cells, [np.bincount(places)])])


def _group_parts(column: str, groups: Numbering, parts: Values, frame: Frame) -> Values:
    return parts[groups(frame[column])]


def _by_time(rows: Rows, scheme: Scheme, total: int) -> Splits:
    """Rows of one moment stay together, so a split never trains on its own present."""
    column, units = str(scheme.time), Text("validation.rows")
    if scheme.holdout is not None:
        starts = [total - _held_out(scheme.holdout, total, units)]
    else:
        starts = _period_starts(rows, scheme, total)

    def visit(work: Callable[[Sequence[Values]], Any]) -> Any:
        return rows.reduce(partial(_on_times, column, work))

    shares = [(start - 0.5) / (total - 1) for start in starts]
    edges = np.unique(quantiles(visit, [shares])[0])
    if scheme.holdout is None:
        # A period that would start among rows of one moment starts at their nearer end.
        edges = np.union1d(edges, np.nextafter(edges, np.inf))
    earlier = _rows_before(rows, column, edges)
    if not (divides := (earlier > 0) & (earlier < total)).any():
        raise OptionError(Text("validation.no_earlier_rows", column=column))
    edges = np.unique(edges[divides][np.abs(earlier[divides, None] - starts).argmin(axis=0)])
    ahead, known = rows.looking_ahead(column, scheme.ahead)
    if known != column:
        trained, width = _rows_before(ahead, known, edges), learn(rows)[0].width
        if not trained[-1]:
            raise DataError(Text("validation.none_known", count=scheme.ahead))
        # A search or a penalty divides the training rows in turn, and loses as many to waiting.
        lost = _rows_before(rows, column, edges) - trained + width * (width < trained[-1])
        edges = edges[(trained > 1.5 * lost) | (edges == edges[-1])]
    if len(edges) > 1:
        needed = _last_needed(ahead, column, known, edges[0])
        edges = np.append(edges[:-1][edges[:-1] > needed], edges[-1])

    def split_by(own: Rows, name: str) -> Splits:
        placer = partial(_time_parts, name, edges)
        return Splits(scheme, _place(own, placer), len(edges), placer)

    delayed = None if known == column else split_by(ahead, known)
    return replace(split_by(rows, column), delayed=delayed)


def _last_needed(rows: Rows, column: str, known: str, edge: float) -> float:
    """The `known` time up to which the first split must train, where many rows share each time.

    A trend needs a time more than it has coefficients, and so do a unit's own effects. A single
    time cannot be clustered.
    """
    recipe = rows.recipe
    is_clustered = column in recipe.options.clusters or recipe.options.vcov == "HAC"
    formula = recipe.formula
    if not (formula.absorbed or formula.random or is_clustered or column in recipe.predictors):
        return -np.inf
    times = np.unique(np.concatenate(rows.reduce(partial(_earliest, known))))[:_FEW_TIMES]
    if times[-1] < edge:
        return -np.inf
    effects = max((len(term.slopes) + 1 for term in formula.random), default=1)
    return float(times[: max(trend_width(learn(rows)[0], column), effects) + 1][-1])


def trend_width(design: Design, column: str | None) -> int:
    """The coefficients of the terms that are made of this column alone."""
    return sum(own.width for own in design.layout if {*own.term.columns} == {column})


def _earliest(column: str, frame: Frame) -> list[Values]:
    times = np.unique(frame.numbers(column))[:_FEW_TIMES]
    return [times[~np.isnan(times)]]


def _period_starts(rows: Rows, scheme: Scheme, total: int) -> list[int]:
    """Periods of equal size. The first is longer where the model could not be fitted to it."""
    wanted = replace(scheme, folds=scheme.folds or min(_TIME_FOLDS, total - 1) or None)
    folds = _fold_count(wanted, total - 1, Text("validation.later_rows"))
    size = total // (folds + 1)
    if (first := total - folds * size) <= MAX_COLUMNS and first <= (width := learn(rows)[0].width):
        first = min(2 * width, (total + width + 1) // 2) if width < total - 1 else total // 2
        return sorted({first + (total - first) * fold // folds for fold in range(folds)})
    return list(range(first, total, size))


def _on_times(column: str, work: Callable[[Sequence[Values]], Any], frame: Frame) -> Any:
    return work([times_in(frame, column)])


def _time_parts(column: str, edges: Vector, frame: Frame) -> Values:
    return edges.searchsorted(frame.numbers(column), "right").astype(_part_type(len(edges)))


def _rows_before(rows: Rows, column: str, edges: Vector) -> Indices:
    return np.cumsum(rows.reduce(partial(_time_sizes, column, edges)))[:-1]


def _time_sizes(column: str, edges: Vector, frame: Frame) -> Indices:
    return np.bincount(_time_parts(column, edges, frame), minlength=len(edges) + 1)


def _anywhere(frame: Frame) -> Values:
    return np.full(frame.size, _ALWAYS, dtype=np.int8)


def _place(rows: Rows, placer: Placer) -> Values:
    return np.concatenate(rows.reduce(partial(_block_parts, placer)))


def _block_parts(placer: Placer, frame: Frame) -> list[Values]:
    own = placer(frame)
    parts = np.full(frame.block.size, _UNUSED, dtype=own.dtype)
    parts[slice(None) if frame.rows is None else frame.rows] = own
    return [parts]
