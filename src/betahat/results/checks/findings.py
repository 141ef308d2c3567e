"""The few findings that a summary carries unasked."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from betahat.errors import DataError, Note
from betahat.messages import Text, some
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.residuals import ResidualSums, residual_sums
from betahat.passes.threads import steady_blas
from betahat.results.checks.check import has_robust_errors
from betahat.results.checks.collinearity import check_collinearity
from betahat.results.checks.measures import narrow_columns
from betahat.results.checks.sandwich import Change, Sandwich, SandwichSums

_MOST_SLOPES = 32
# Past this many coefficients leverages cost more than the fit, and with ample rows they are small.
_WIDE, _AMPLE_ROWS_EACH = 100, 20


@once
def findings(model: Model) -> list[Note]:
    notes = []
    with steady_blas(model.design.width):
        if (collinearity := check_collinearity(model)).verdict == "warning":
            notes.append(Note("collinearity", collinearity.message, collinearity.terms))
        # A fit keeps its notes when its file has since been moved or changed.
        with suppress(DataError):
            notes += _about_errors(model)
    return notes


def _about_errors(model: Model) -> Iterator[Note]:
    if not (changes := _changes(model)):
        return
    overturned = [change for change in changes if change.overturns(model.options.level)]
    named = overturned or changes
    names = some([change.coefficient for change in named], 6)
    key = "checks.errors_overturn" if overturned else "checks.errors_change"
    terms = tuple(dict.fromkeys(change.term for change in named))
    yield Note("unreliable_errors", Text(key, names=names), terms)


def _changes(model: Model) -> list[Change]:
    solution = model.solution
    if model.rows is None or has_robust_errors(model) or not solution.rss or solution.df_resid < 3:
        return []
    is_wide = _WIDE < solution.rank <= solution.nobs / _AMPLE_ROWS_EACH
    leverage = solution.rank / solution.nobs if is_wide else None
    sandwich = Sandwich.of(model, narrow_columns(model), _MOST_SLOPES, leverage)
    if not len(sandwich.columns):
        return []
    # The summary needs a pass for its residuals anyway, so the two share one.
    sums, model.known[residual_sums.__name__] = model.reduce(partial(_sums, sandwich))
    return sandwich.changes(model, sums)


def _sums(sandwich: Sandwich, rows: FittedRows) -> tuple[SandwichSums, ResidualSums]:
    return sandwich.sums(rows), ResidualSums.of(rows)
