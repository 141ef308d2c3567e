"""Conclusions that would not survive HC3 errors, or the loss of a few influential rows."""

from collections.abc import Sequence

import numpy as np

from betahat.errors import BetahatError
from betahat.inference.estimates import coefficients
from betahat.messages import Text, some, some_rows
from betahat.model.fitting import model_of
from betahat.model.model import Model
from betahat.results.checks.check import (
    Check,
    Diagnostic,
    Remedy,
    has_robust_errors,
    joined,
    row_names,
)
from betahat.results.checks.influence import CANDIDATES, MATERIAL, Removal, influential_rows
from betahat.results.checks.robust_errors import HC3_SUMS, CoefficientChange, checked_comparison

_ROBUST_SHIFT = 1.5


def check_fragility(model: Model) -> Check:
    if model.linear.rank == model.formula.intercept:
        return Check("skipped", Text("checks.no_predictors"))
    level, removal = model.options.level, influential_rows(model)
    under_hc3 = checked_comparison(model).changes(model, HC3_SUMS.of(model))
    by_errors = [change for change in under_hc3 if change.overturns(level)]
    moved = [] if removal is None else _without_rows(model, removal)
    by_rows = [change for change in moved if change.overturns(level)]
    changes = [*by_errors, *by_rows]
    rows = row_names(model, removal.positions) if removal and by_rows else []
    count, details = len({c.coefficient for c in changes}), {"coefficients": changes, "rows": rows}
    if not changes:
        key = "checks.fragility_ok" if HC3_SUMS.of(model) else "checks.fragility_ok_rows"
        return Check("ok", Text(key), statistic=0, details=details)
    parts = [Text("checks.fragility_hc3", names=_names(by_errors))] if by_errors else []
    if by_rows:
        shown = some_rows(rows)
        parts += [Text("checks.fragility_rows", count=len(rows), rows=shown, names=_names(by_rows))]
    return Check(
        "warning",
        joined(*parts),
        statistic=count,
        advice=Text("checks.use_hc3" if by_errors else "checks.fragility_advice"),
        remedy=Remedy({"vcov": "HC3"}) if by_errors else None,
        terms=tuple(dict.fromkeys(change.term for change in changes)),
        details=details,
    )


FRAGILITY = Diagnostic(
    "fragility", check_fragility, (CANDIDATES, HC3_SUMS), assumes_one_variance=True
)


def _names(changes: Sequence[CoefficientChange]) -> Text | list[str]:
    return some([change.coefficient for change in changes], 6)


def _without_rows(model: Model, removal: Removal) -> list[CoefficientChange]:
    """The slopes that move by a standard error in a refit, which has the model's kind of errors."""
    subset = np.ones(model.tally.read, dtype=bool)
    subset[removal.positions] = False
    rows = model.training_rows.within(subset)
    try:
        refit = model_of(rows, model.design, *model.estimator.fit(rows, model.design))
    except BetahatError:
        # What is left supports no such fit, as with a single cluster: there is nothing to compare.
        return []
    old, new = coefficients(model), coefficients(refit)
    errors = np.clip(new.std_error, 1e-6 * old.std_error, old.std_error)
    # Robust errors already count what the noisiest rows do, and shrink when those are left out.
    bound = _ROBUST_SHIFT * old.std_error if has_robust_errors(model) else MATERIAL * errors
    moved = np.abs(new.estimate - old.estimate) >= bound
    # Where the other rows fit perfectly, no slope has a p-value to compare.
    moved &= np.isfinite(new.p_value)
    moved[: model.formula.intercept] = False
    return [
        CoefficientChange.of(model, j, "without_rows", new, j)
        for j in np.flatnonzero(moved).tolist()
    ]
