"""Which classical standard errors differ from HC3 by more than chance would make them.

An estimate is a weighted sum of the responses. With a_i the squared weights, which add up to 1, and
r_i the standardized residuals, sum(a_i r_i^2) is its HC2 variance over its classical one. Under
equal variance that is a weighted sum of chi-squares about 1, whose spread the a_i give.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtr, chdtrc

from betahat.errors import Note
from betahat.inference.estimates import Estimates, coefficients
from betahat.messages import Text, some
from betahat.model.covariance import critical_value
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model, once
from betahat.model.sandwich import LEVERAGE_POWERS, inflated
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.results.checks.check import ALARM_LEVEL, RowSums, has_robust_errors
from betahat.results.checks.measures import coefficient_maps, narrow_columns

# The factor, up or down, by which a standard error must be off.
MATERIAL = 1.15
_MOST_CHECKED, _MOST_IN_SUMMARY = 200, 32
# Past this many coefficients leverages cost more than the fit, and with ample rows they are small.
_WIDE, _AMPLE_ROWS_EACH = 100, 20

_Sums = tuple[Matrix, Vector]


@dataclass(frozen=True)
class CoefficientChange:
    """A coefficient as fitted, and under `HC3` or `without_rows`, as its `cause` says."""

    coefficient: str
    term: str
    cause: str
    estimate: float
    std_error: float
    p_value: float
    new_estimate: float
    new_std_error: float
    new_p_value: float

    @classmethod
    def of(cls, model: Model, column: int, cause: str, new: Estimates, place: int) -> Self:
        """`place` is the coefficient's entry in `new`."""
        coefficient, old = model.design.coefficients[column], coefficients(model)
        before = old.estimate[column], old.std_error[column], old.p_value[column]
        after = new.estimate[place], new.std_error[place], new.p_value[place]
        term = coefficient.term.label if coefficient.term else coefficient.name
        return cls(coefficient.name, term, cause, *map(float, before + after))

    def overturns(self, level: float) -> bool:
        """Whether significance changes, or the sign of a coefficient that is significant."""
        before, after = self.p_value < 1 - level, self.new_p_value < 1 - level
        return before != after or (before and (self.estimate > 0) != (self.new_estimate > 0))


@dataclass(frozen=True, eq=False)
class ErrorComparison:
    """The comparison for some coefficients. `leverage`, if given, stands for every row's."""

    columns: Indices
    maps: Matrix
    leverage: float | None = None

    @classmethod
    def of(cls, model: Model, columns: Indices, most: int, leverage: float | None = None) -> Self:
        """Of more than `most` slopes, those nearest to the edge of significance.

        Nothing is compared where the errors are robust already, or are not meant to be normal.
        """
        columns = columns[columns >= model.formula.intercept]
        if has_robust_errors(model) or not model.estimate.has_normal_errors:
            columns = columns[:0]
        if len(columns) > most:
            edge = critical_value(model.covariance.df, model.options.level)
            t = np.abs(coefficients(model).t_value[columns])
            columns = np.sort(columns[np.argsort(np.abs(t - edge) / (t + edge))[:most]])
        return cls(columns, coefficient_maps(model.linear, columns), leverage)

    def sums(self, rows: FittedRows) -> _Sums | None:
        if not len(self.columns):
            return None
        size = rows.frame.size
        leverage = rows.leverage if self.leverage is None else np.full(size, self.leverage)
        inverse = inflated(np.ones(size), leverage, LEVERAGE_POWERS["HC3"])
        squares = rows.weighted_residuals**2 * (inverse / rows.estimate.dispersion)
        factors = np.array([squares, squares * inverse, inverse == 0])
        sums = np.zeros((5, len(self.maps)))
        for tile in rows.regressors.weighted_tiles(
            rows.estimate.linear.shift, outputs=len(self.maps)
        ):
            a = tile.times(self.maps)
            a *= a
            sums[:3] += np.dot(factors[:, tile.rows], a.T)
            # Dividing by 1 - h allows for the correlation between residuals.
            tied = a * inverse[tile.rows]
            a *= tied
            sums[3] += a.sum(axis=1)
            sums[4] += np.einsum("ij,ij->i", a, tied)
        return sums, np.array([np.count_nonzero(inverse), np.dot(squares, squares)])

    def changes(self, model: Model, sums: _Sums | None) -> list[CoefficientChange]:
        if sums is None:
            return []
        (hc2, hc3, blind, second, third), (count, fourth) = sums
        with np.errstate(all="ignore"):
            # The upper tail needs three moments where a few rows hold most of the weight.
            df = second**3 / third**2
            above = chdtrc(df, np.maximum(df + (hc2 - 1) * np.sqrt(df / second), 0.0))
            p_values = 2 * np.minimum(above, chdtr(1 / second, hc2 / second))
            # Heavy tails widen the spread without any harm to the classical errors.
            df = 2 / second / max(fourth / count - 1, 2.0)
            tolerant = 2 * np.minimum(chdtrc(df, df * hc2), chdtr(df, df * hc2))
        beyond = (p_values < 2 * ALARM_LEVEL / max(len(hc2), 1)) & (tolerant < 2 * ALARM_LEVEL)
        material = (hc3 >= MATERIAL**2) | (hc3 <= MATERIAL**-2)
        if not len(places := np.flatnonzero(beyond & material & (blind < 1e-14))):
            return []
        old, columns = coefficients(model), self.columns
        errors = old.std_error[columns] * np.sqrt(hc3)
        new = Estimates.of(old.estimate[columns], errors, model.covariance.df, model.options.level)
        return [
            CoefficientChange.of(model, columns[place], "HC3", new, place)
            for place in places.tolist()
        ]


@once
def checked_comparison(model: Model) -> ErrorComparison:
    return ErrorComparison.of(model, np.flatnonzero(model.linear.kept), _MOST_CHECKED)


@once
def _summary_comparison(model: Model) -> ErrorComparison:
    rank = model.linear.rank
    leverage = rank / model.nobs if _WIDE < rank <= model.nobs / _AMPLE_ROWS_EACH else None
    return ErrorComparison.of(model, narrow_columns(model), _MOST_IN_SUMMARY, leverage)


HC3_SUMS = RowSums("hc3_sums", ErrorComparison.sums, checked_comparison)
SUMMARY_HC3_SUMS = RowSums("summary_hc3_sums", ErrorComparison.sums, _summary_comparison)


def error_notes(model: Model) -> Iterator[Note]:
    if changes := _summary_comparison(model).changes(model, SUMMARY_HC3_SUMS.of(model)):
        overturned = [change for change in changes if change.overturns(model.options.level)]
        named = overturned or changes
        names = some([change.coefficient for change in named], 6)
        key = "checks.errors_overturn" if overturned else "checks.errors_change"
        terms = tuple(dict.fromkeys(change.term for change in named))
        yield Note("unreliable_errors", Text(key, names=names), terms)
