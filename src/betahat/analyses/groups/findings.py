"""What was found for all groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import fdtrc

from betahat.analyses.groups.batch import Batch
from betahat.analyses.groups.covariances import Covariances
from betahat.analyses.groups.keys import Grouping
from betahat.analyses.groups.survey import Survey
from betahat.errors import Note
from betahat.estimators.ols.statistics import LeastSquaresStatistics, fit_measures
from betahat.inference.estimates import Estimates
from betahat.lazy import cached_property
from betahat.model.statistics import Statistics
from betahat.numerics.arrays import Indices, Matrix, Values, Vector
from betahat.numerics.triangle import column_lengths
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class Single:
    """A group that was fitted on its own."""

    names: Sequence[str]
    estimates: Estimates
    statistics: Statistics


@dataclass(frozen=True, eq=False)
class Together:
    """The groups that were fitted at once, and the names of all their coefficients."""

    names: Sequence[str]
    batch: Batch
    covariances: Covariances


@dataclass(frozen=True, eq=False)
class LongTable:
    """A row for each coefficient of each group. `terms` are places in `names`."""

    groups: Indices
    terms: Indices
    names: Sequence[str]
    estimates: Estimates


@dataclass(frozen=True, eq=False)
class GroupFits:
    """A group is known by its place in `survey.keys`."""

    rows: Rows
    grouping: Grouping
    survey: Survey
    together: Together | None
    singles: Mapping[int, Single]
    marked: Mapping[str, Sequence[int]]
    """The groups that have each note, by its code."""
    notes: tuple[Note, ...]

    @cached_property
    def listed(self) -> Indices:
        """All groups but those of which the row filter leaves nothing."""
        return np.flatnonzero(self.survey.eligible)

    @cached_property
    def fitted(self) -> Indices:
        batched = self.together.batch.groups if self.together else np.zeros(0, dtype=np.intp)
        return np.sort(np.append(batched, np.fromiter(self.singles, np.intp)))

    @cached_property
    def coefficients(self) -> LongTable:
        names: dict[str, int] = {}
        pieces: list[Sequence[Values]] = []
        if self.together:
            batch = self.together.batch
            terms = np.array([names.setdefault(name, len(names)) for name in self.together.names])
            groups, columns = np.nonzero(batch.own)
            found = _estimates(self.together, self.rows.recipe.options.level).columns().values()
            pieces.append([batch.groups[groups], terms[columns], *(v[batch.own] for v in found)])
        for group, single in self.singles.items():
            terms = np.array([names.setdefault(name, len(names)) for name in single.names])
            pieces.append([np.full(len(terms), group), terms, *single.estimates.columns().values()])
        joined = [np.concatenate(column) for column in zip(*pieces, strict=True)]
        order = np.argsort(joined[0], kind="stable")
        groups, terms, *numbers = (column[order] for column in joined)
        return LongTable(groups, terms, list(names), Estimates(*numbers))

    @cached_property
    def statistics(self) -> dict[str, Vector]:
        """The fields of `Statistics`, for every group. One without a fit has `nobs` alone."""
        table = {
            field.name: np.full(len(self.survey.keys), np.nan)
            for field in fields(LeastSquaresStatistics)
        }
        table["nobs"][:] = self.survey.used
        if self.together:
            constant = int(self.rows.recipe.formula.intercept)
            for name, values in _statistics(self.together, constant).items():
                table[name][self.together.batch.groups] = values
        for name, column in table.items():
            column[list(self.singles)] = [
                getattr(s.statistics, name) for s in self.singles.values()
            ]
        return table


def _estimates(together: Together, level: float) -> Estimates:
    batch, meat, root = together.batch, together.covariances.meat, together.batch.unshifted_root
    if meat is None:
        errors = column_lengths(root.mT) * np.sqrt(batch.rss / batch.df_resid)[:, None]
    else:
        errors = np.sqrt(np.maximum(np.vecdot(root @ meat, root), 0.0))
    errors[~batch.kept] = np.nan
    return Estimates.of(batch.estimates, errors, together.covariances.df[:, None], level)


def _statistics(together: Together, constant: int) -> dict[str, Values]:
    batch, wald, df = together.batch, together.covariances.wald, together.covariances.df
    effects, df_model = batch.effects[:, constant:], batch.rank - constant
    explained = np.vecdot(effects, effects)
    f_value = wald / np.where(df_model > 0, df_model, np.nan)
    return {
        "df_model": df_model,
        "df_resid": batch.df_resid,
        "f_statistic": f_value,
        "f_p_value": fdtrc(df_model, df, f_value),
        "condition_number": _norms(batch.r) * _norms(batch.unshifted_root),
        **fit_measures(explained, batch.rss, batch.nobs, batch.rank, constant, batch.log_weight),
    }


def _norms(matrices: Matrix) -> Vector:
    """The largest singular value loses nothing by squaring, and is found sooner so."""
    squares = np.ascontiguousarray(matrices)
    norms: Vector = np.sqrt(np.linalg.eigvalsh(squares @ squares.mT)[:, -1])
    return norms
