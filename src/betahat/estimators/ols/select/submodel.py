"""A submodel that is judged on the triangle, without a pass over the rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from betahat.analyses.select.stepwise import Action, Neighbours, Submodel
from betahat.estimators.ols.select.criteria import Criterion
from betahat.estimators.ols.select.updates import Fits, SubsetQR
from betahat.numerics.arrays import Indices, Vector


class TriangleSubmodel(Submodel):
    """Its decomposition on all rows and, for the criterion `cv`, in each fold."""

    def __init__(self, criterion: Criterion, whole: SubsetQR, folds: Sequence[SubsetQR]) -> None:
        self.criterion, self.whole, self.folds = criterion, whole, folds
        self.terms, self.rank = whole.terms, whole.rank

    @property
    def error(self) -> float:
        return sum(each.error for each in self.folds or [self.whole])

    def cost(self) -> float:
        return float(self.criterion.cost(self.error, self.rank))

    def score(self) -> float:
        return self.criterion.score(self.error, self.rank)

    def closeness(self) -> dict[str, float]:
        return {"rss": self.whole.rss}

    def after(self, action: Action, term: int) -> "TriangleSubmodel":
        whole, *folds = (
            each.adding(frozenset({term})) if action == "add" else each.dropping(term)
            for each in (self.whole, *self.folds)
        )
        return TriangleSubmodel(self.criterion, whole, folds)

    def neighbours(self, action: Action, terms: Indices) -> Neighbours:
        tried = SubsetQR.additions if action == "add" else SubsetQR.removals
        error, rank = fits = tried(self.whole, terms)
        if self.folds:
            error = np.sum([tried(fold, terms).error for fold in self.folds], axis=0)
        p = self._p_values(fits) if self.criterion.name == "p" else np.full(len(terms), np.nan)
        return Neighbours(self.criterion.cost(error, rank), rank, p)

    def _p_values(self, fits: Fits) -> Vector:
        candidates = self.whole.candidates
        here, there = (np.maximum(rss, candidates.floor) for rss in (self.whole.rss, fits.error))
        df = np.abs(fits.rank - self.rank)
        df_resid = candidates.nobs - np.maximum(fits.rank, self.rank)
        with np.errstate(all="ignore"):
            f = np.abs(here - there) / df / (np.minimum(here, there) / df_resid)
            p: Vector = np.nan_to_num(fdtrc(df, df_resid, f), nan=1.0)
        return p
