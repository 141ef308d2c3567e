"""The pass that finds the groups and counts their rows. An estimator may add sums of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from betahat.analyses.groups.keys import Grouping, Key
from betahat.analyses.groups.rows import GroupedRows, reduce_groups
from betahat.analyses.groups.sums import PooledSums, Sums
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.messages import Text
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Indices
from betahat.passes.rows import Rows

MAX_GROUPS = 1_000_000

# Gives values for `Sums`, each with an entry for every group that the block has.
GroupWork = Callable[[GroupedRows], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """The groups in order, with all their rows, those that pass the filter and those used."""

    keys: list[Key]
    read: Indices
    eligible: Indices
    used: Indices
    tally: Tally


class NoSharedSums(Exception):
    """The groups cannot share a design, or are more than a pass has room to keep sums for."""


def count_groups(
    rows: Rows, grouping: Grouping, work: GroupWork | None = None, room: int | None = None
) -> tuple[GroupCounts, Mapping[str, Any]]:
    """The counts, and the sums of `work` for each of at most `room` groups."""
    guard = partial(_require_room, grouping, room)
    tally, sums = reduce_groups(rows, grouping, partial(_sums, work, guard))
    require_rows(tally, rows.recipe, 1)
    found = sums.pooled(grouping.order)
    read, eligible, used = (found.values[name] for name in ("read", "eligible", "used"))
    return GroupCounts(found.keys, read, eligible, used, tally), found.values


def _sums(
    work: GroupWork | None, guard: Callable[[int], None], rows: GroupedRows
) -> tuple[Tally, PooledSums]:
    guard(len(rows.keys))
    values = {**rows.counts, "used": rows.sums(), **(work(rows) if work else {})}
    return rows.tally, PooledSums((Sums(rows.keys, values),), guard)


def _require_room(grouping: Grouping, room: int | None, count: int) -> None:
    if count > MAX_GROUPS:
        raise DataError(Text("groups.too_many", by=grouping.names, limit=MAX_GROUPS))
    if room is not None and count > room:
        raise NoSharedSums
