"""`select`: a search among a formula's terms, and what it was worth."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

from betahat.analyses.select.plan import ENTER, REMOVE, Plan, find_terms
from betahat.analyses.select.result import Selection
from betahat.api.refitting import prepare_models
from betahat.commands import SearchOptions
from betahat.errors import OptionError
from betahat.keywords import ModelKeywords
from betahat.messages import Text


def select(
    formula: str,
    data: Any,
    method: str = "forward",
    criterion: str = "aic",
    *,
    keep: str | Iterable[str] | None = None,
    enter: float = ENTER,
    remove: float = REMOVE,
    holdout: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    stability: int | None = None,
    **options: Unpack[ModelKeywords],
) -> Selection:
    """Choose among the terms of `formula`. The result has the `.steps` and the chosen `.fit`.

    method: `forward`, `backward`, `both` or `best` (the best subset).
    criterion: `aic`, `aicc`, `bic`, `mse`, `adj_r2`, `cp`, `cv`, or `p` with `enter` and `remove`.
    keep: terms that every model holds.
    holdout: the share of the rows that the search and the fit do not see, and are scored on.
    folds, seed, group, time: how rows are held out, as in `validate`.
    stability: the number of resamples on which to repeat the search.

    The other options are those of `fit`.
    """
    plan = Plan(method, criterion, enter=enter, remove=remove)
    kept = list(SearchOptions.of({"keep": keep, "stability": stability}).keep)
    if not all(isinstance(term, str) for term in kept):
        raise OptionError(Text("selection.bad_keep", value=str(keep)))
    if holdout is not None and folds is not None and criterion != "cv":
        raise OptionError(Text("selection.folds_with_holdout"))
    splitting = {"folds": folds, "seed": seed, "group": group, "time": time}
    own: dict[str, Any] = {"method": method, "criterion": criterion, "keep": kept or None}
    if criterion == "p":
        own |= {"enter": enter, "remove": remove}
    own |= {"holdout": holdout, "stability": stability}
    job, (rows,), folding = prepare_models("select", [formula], data, options, splitting, **own)
    plan = replace(plan, keep=find_terms(kept, rows.recipe.formula, rows.source.names))
    return Selection(rows, plan, folding, holdout, stability, job.origin)
