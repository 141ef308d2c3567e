"""A fit for each group: many at once where the estimator can, and the rest one by one."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np

from betahat import progress
from betahat.analyses.groups.counts import GroupCounts, count_groups
from betahat.analyses.groups.fits import FittedGroups, GroupFits
from betahat.analyses.groups.keys import Grouping
from betahat.analyses.groups.members import members
from betahat.analyses.groups.notes import GroupNotes
from betahat.design.design import Design, Learned
from betahat.errors import DataError, FormulaError, Note, OptionError, SourceError
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.fitting import fit_rows, reading_notes
from betahat.model.learning import require_centring_harmless
from betahat.model.notes import row_notes
from betahat.passes.rows import Rows
from betahat.results.checks.check import joined

# The rows from which a group's own passes are worth showing as progress.
_LONG = 1 << 18


@overridable("groups")
def fit_at_once(
    rows: Rows, grouping: Grouping
) -> tuple[GroupCounts, GroupNotes, list[FittedGroups]]:
    """Count the groups. An estimator with a shortcut also fits some, or notes that it cannot."""
    counts, _ = count_groups(rows, grouping)
    return counts, GroupNotes(grouping, counts.keys), []


def fit_groups(rows: Rows, by: Sequence[str]) -> GroupFits:
    """`rows` are bound with the columns `by` as complete."""
    recipe = rows.recipe
    grouping = Grouping(tuple(recipe.columns[name] for name in by))
    if recipe.options.standardize:
        require_centring_harmless(recipe)
    counts, group_notes, parts = fit_at_once(rows, grouping)
    waiting = counts.used > 0
    waiting[group_notes.unfitted] = False
    for part in parts:
        waiting[part.groups] = False
    parts += _one_by_one(rows, grouping, counts, np.flatnonzero(waiting).tolist(), group_notes)
    marked, about_groups = group_notes.summed_up()
    if not parts:
        reasons = joined(*(note.text for note in about_groups))
        raise DataError(Text("groups.none_fitted", reasons=reasons))
    if lost := np.flatnonzero((counts.used == 0) & (counts.eligible > 0)).tolist():
        marked["groups_lost"] = lost
        text = Text("groups.lost", count=len(lost), groups=group_notes.names(lost, 100))
        about_groups.insert(0, Note("groups_lost", text, grouping.names))
    notes = (
        *reading_notes(rows.source, recipe, counts.tally, *grouping.names),
        *recipe.notes,
        *row_notes(counts.tally, Design(recipe, Learned()), rows.source),
        *about_groups,
    )
    return GroupFits(rows, grouping, counts, parts, marked, notes)


def _one_by_one(
    rows: Rows, grouping: Grouping, counts: GroupCounts, groups: Sequence[int], notes: GroupNotes
) -> Iterator[FittedGroups]:
    task, events = Text("groups.fitting"), set[str | None]()
    for done, (group, own) in enumerate(
        zip(groups, members(rows, grouping, counts, groups), strict=True)
    ):
        progress.report(task, done / len(groups))
        try:
            with progress.listening(None) if counts.read[group] < _LONG else nullcontext():
                model = fit_rows(own)
        except SourceError:
            # A file or a table that changed is no fault of this group.
            raise
        except (DataError, FormulaError, OptionError) as error:
            notes.add_unfitted([group], error.text)
            continue
        events.add(model.estimate.event)
        if len(events) > 1:
            name = rows.recipe.formula.response.label
            raise DataError(Text("groups.other_event", name=name, levels=sorted(map(str, events))))
        notes.add_fit(group, model.design, model.notes)
        if clusters := model.covariance.clusters:
            notes.add_clusters(np.array([group]), np.array([clusters]), model.options)
        yield FittedGroups.of(group, model)
