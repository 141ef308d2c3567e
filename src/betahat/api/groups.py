"""`ols_by`: a fit for each group of rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from betahat.analyses.groups.fitting import fit_groups
from betahat.analyses.groups.result import GroupedFit
from betahat.api.inputs import prepare
from betahat.errors import OptionError
from betahat.formula import find_column
from betahat.keywords import FitKeywords
from betahat.messages import Text


def ols_by(
    formula: str, data: Any, by: str | Sequence[str], **options: Unpack[FitKeywords]
) -> GroupedFit:
    """Fit the formula to each group of rows, as `ols` would to that group alone.

    by: the column whose values form the groups, or several.
    The other options are those of `ols`.
    """
    typed = list(by) if isinstance(by, list | tuple) else [by]
    if not typed or not all(isinstance(name, str) for name in typed):
        raise OptionError(Text("groups.no_by"))
    job = prepare("fit", [formula], data, options, by=typed[0] if len(typed) == 1 else typed)
    found = dict(find_column(str(name), job.data.source.names) for name in typed)
    rows = job.rows(formula, complete=list(found))
    spelling = [note for notes in found.values() for note in notes]
    rows = rows.with_recipe(replace(rows.recipe, notes=(*rows.recipe.notes, *spelling)))
    return GroupedFit(fit_groups(rows, list(found)), job.origin)
