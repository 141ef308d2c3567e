"""`suggest`: changes to a formula that predict better."""

from typing import Any, Unpack

from betahat.analyses.suggest.result import Suggestions
from betahat.api.refitting import prepare_models
from betahat.keywords import ModelKeywords
from betahat.results.fit import Fit


def suggest(
    formula: str | Fit,
    data: Any = None,
    *,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Unpack[ModelKeywords],
) -> Suggestions:
    """Try factors, curves, logs, interactions, other scales of the response and fewer columns.

    Only changes that lower the cross-validated error beyond noise are listed, best first.

    folds, seed, group, time: as in `validate`. With `cluster`, its clusters are the groups.

    The other options are those of `fit`.
    A fit in place of the formula brings its data and options.
    """
    splitting = {"folds": folds, "seed": seed, "group": group, "time": time}
    job, (rows,), scheme = prepare_models("suggest", [formula], data, options, splitting)
    return Suggestions(rows, scheme, job.origin)
