"""A fit for each group: together where cross-products serve, and one by one where they do not."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np

from betahat import progress
from betahat.analyses.groups.batch import solve_batch
from betahat.analyses.groups.covariances import estimate_covariances
from betahat.analyses.groups.findings import GroupFits, Single, Together
from betahat.analyses.groups.keys import Grouping
from betahat.analyses.groups.members import members
from betahat.analyses.groups.notes import Findings
from betahat.analyses.groups.survey import Survey, survey_groups
from betahat.design.design import Design, Learned
from betahat.errors import DataError, FormulaError, Note, OptionError, SourceError
from betahat.inference.estimates import coefficients, statistics
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.notes import row_notes
from betahat.numerics.arrays import Mask
from betahat.passes.rows import Rows

# The rows from which a group's own passes are worth showing as progress.
_LONG = 1 << 18


def fit_groups(rows: Rows, by: Sequence[str]) -> GroupFits:
    """`rows` are bound with the columns `by` as complete."""
    recipe = rows.recipe
    grouping = Grouping(tuple(recipe.columns[name] for name in by))
    survey, products = survey_groups(rows, grouping)
    findings = Findings(grouping, survey.keys)
    waiting, together = survey.used > 0, None
    if products is not None:
        batch = solve_batch(products, survey.used)
        batch, covariances = estimate_covariances(
            rows, grouping, survey.keys, products.design, batch
        )
        if len(batch.groups):
            together = Together(products.design.design.names, batch, covariances)
            findings.add_together(together, products)
            waiting[batch.groups] = False
    singles = _fit_singly(rows, grouping, survey, waiting, findings)
    marked, about_groups = findings.summed_up()
    if not (together or singles):
        raise DataError(Text("groups.none_fitted", reasons=[note.text for note in about_groups]))
    if lost := np.flatnonzero((survey.used == 0) & (survey.eligible > 0)).tolist():
        marked["groups_lost"] = lost
        text = Text("groups.lost", count=len(lost), groups=findings.names(lost, 100))
        about_groups.insert(0, Note("groups_lost", text, grouping.names))
    notes = (
        *rows.source.notes(list(recipe.columns.values()), survey.tally.marks),
        *recipe.notes,
        *row_notes(survey.tally, Design(recipe, Learned()), rows.source),
        *about_groups,
    )
    return GroupFits(rows, grouping, survey, together, singles, marked, notes)


def group_models(fits: GroupFits, groups: Sequence[int]) -> Iterator[Model]:
    """The full models of these groups. One that cannot be fitted raises its own error."""
    return map(fit_rows, _members(fits.rows, fits.grouping, fits.survey, groups))


def _members(
    rows: Rows, grouping: Grouping, survey: Survey, groups: Sequence[int]
) -> Iterator[Rows]:
    keys = [survey.keys[group] for group in groups]
    return members(rows, grouping, keys, survey.read[list(groups)].tolist())


def _fit_singly(
    rows: Rows, grouping: Grouping, survey: Survey, waiting: Mask, findings: Findings
) -> dict[int, Single]:
    formula, factors = rows.recipe.formula, {factor.code for factor in rows.recipe.factors}
    # Whatever its levels, a group has this many coefficients.
    least = max(formula.intercept + sum(not term.codes & factors for term in formula.terms), 1)
    if small := np.flatnonzero(waiting & (survey.used <= least)).tolist():
        text = Text("groups.too_small", count=int(survey.used[small[0]]), needed=least + 1)
        findings.add(small, Note("group_not_fitted", text, grouping.names))
    groups = np.flatnonzero(waiting & (survey.used > least)).tolist()
    singles, task = {}, Text("groups.fitting")
    for done, (group, own) in enumerate(
        zip(groups, _members(rows, grouping, survey, groups), strict=True)
    ):
        progress.report(task, done / len(groups))
        try:
            with progress.listening(None) if survey.read[group] < _LONG else nullcontext():
                model = fit_rows(own)
        except SourceError:
            # A file or a table that changed is no fault of this group.
            raise
        except (DataError, FormulaError, OptionError) as error:
            findings.add([group], Note("group_not_fitted", error.text, grouping.names))
            continue
        singles[group] = Single(model.design.names, coefficients(model), statistics(model))
        findings.add_single(group, model.design, model.notes)
    return singles
