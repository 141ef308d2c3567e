"""Least squares on thousands of resamples at once.

A resample is a row of counts. One product of the counts with the rows' cross-products gives the
moments of every resample, and each equation is solved from its own part of them. The rows are
taken in runs that fit the cache: a multinomial says how many of a resample's draws fall in each.
The columns are made orthonormal first, as the moments of a year and its cube lose their digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import qr

from betahat import progress
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import as_codes
from betahat.errors import DataError
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Values, Vector
from betahat.parallel import map_in_order
from betahat.passes.threads import blas

MAX_COLUMNS, MAX_CELLS = 100, 100_000_000
# With fewer, resamples vary too little: a 95% interval from five clusters covers about 85%.
FEWEST_CLUSTERS = 10
_COUNTS_IN_CACHE, _RUN, _PRODUCTS_AT_ONCE, _PRODUCTS_HELD = 1 << 18, 1 << 11, 1 << 20, 1 << 24
# On unit columns this lets a resample lack a covariate's rare level, and moves no other estimate.
_RIDGE = 1e-13
# A coefficient whose variance is this many times the sample's rests on the ridge alone.
_INESTIMABLE = 1e8


@dataclass(frozen=True, eq=False)
class EquationColumns:
    """The columns of all equations, each once: centered, and times the root of the weights."""

    names: list[str]
    values: Matrix
    """Orthonormal rows that span them."""
    coordinates: Matrix
    """Of each column, along the rows of `values`."""
    cluster_ends: Indices | None
    """The rows lie cluster by cluster, between these places."""

    @classmethod
    def of(cls, models: Sequence[Model]) -> "EquationColumns":
        """The models have the same rows, and an intercept."""
        names = [*{n: 0 for m in models for n in (*m.design.names, m.formula.response.label)}]
        if len(names) > MAX_COLUMNS or len(names) * models[0].nobs > MAX_CELLS:
            raise DataError(Text("mediation.too_large", columns=MAX_COLUMNS, cells=MAX_CELLS))
        designs = [model.design for model in models]
        parts = models[-1].training_rows.reduce(partial(_columns, designs, names))
        values, weights, labels = (np.concatenate(part, axis=-1) for part in parts)
        values[1:] -= np.average(values[1:], axis=1, weights=weights)[:, None]
        values *= np.sqrt(weights)
        basis, coordinates = qr(values.T, overwrite_a=True, mode="economic", check_finite=False)
        if not len(labels):
            return cls(names, basis.T, coordinates, None)
        _, clusters, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        if len(sizes) < FEWEST_CLUSTERS:
            text = Text("mediation.too_few_clusters", count=len(sizes), fewest=FEWEST_CLUSTERS)
            raise DataError(text)
        values = basis.T.take(np.argsort(clusters, kind="stable"), axis=1)
        return cls(names, values, coordinates, np.append(0, sizes.cumsum()))

    def length_of(self, name: str) -> float:
        return float(np.linalg.norm(self.coordinates[:, self.names.index(name)]))

    def is_two_valued(self, name: str) -> bool:
        roots, own = self.coordinates[:, [0, self.names.index(name)]].T @ self.values
        return len(np.unique((own / roots).astype(np.float32))) == 2

    @blas.single_threaded()
    def resampled(
        self, models: Sequence[Model], wanted: Sequence[Indices], count: int, seed: int
    ) -> list[Matrix]:
        """For each model, its `wanted` slopes in each resample; NaN where they have no estimate."""
        width, ends = len(self.values), self.cluster_ends
        units = self.values.shape[1] if ends is None else len(ends) - 1
        first, second = np.triu_indices(width)
        length = min(_RUN, 1 << (_PRODUCTS_AT_ONCE // len(first)).bit_length() - 1)
        runs = [range(start, min(start + length, units)) for start in range(0, units, length)]
        is_held = units * len(first) <= _PRODUCTS_HELD
        held = list(map(self._products, runs)) if is_held else []
        step = max(min(_COUNTS_IN_CACHE // len(runs[0]), _PRODUCTS_AT_ONCE // width**2), 1)

        def solved(start: int) -> list[Matrix]:
            random, size = np.random.default_rng([seed, start]), min(step, count - start)
            totals = random.multinomial(units, [len(run) / units for run in runs], size)
            sums, moments = np.zeros((size, len(first))), np.empty((size, width, width))
            each = zip(totals.T, held or map(self._products, runs), strict=True)
            for own, products in each:
                sums += np.dot(_counts(random, own, products.shape[1]), products.T)
            moments[:, first, second] = moments[:, second, first] = sums
            moments += _RIDGE * np.eye(width)
            return [self._solved(moments, *each) for each in zip(models, wanted, strict=True)]

        found: list[list[Matrix]] = []
        for slopes in map_in_order(solved, range(0, count, step)):
            progress.report(Text("mediation.resampling"), len(found) * step / count)
            found.append(slopes)
        return [np.concatenate(own) for own in zip(*found, strict=True)]

    def _products(self, run: range) -> Matrix:
        """Of each pair of columns, in each of these rows or summed in each of these clusters."""
        if self.cluster_ends is None:
            tile = self.values[:, run.start : run.stop]
            return np.vstack([column * tile[i:] for i, column in enumerate(tile)])
        ends = self.cluster_ends[run.start : run.stop + 1]
        tile, starts = self.values[:, ends[0] : ends[-1]], ends[:-1] - ends[0]
        return np.vstack([np.add.reduceat(c * tile[i:], starts, 1) for i, c in enumerate(tile)])

    def _solved(self, moments: Matrix, model: Model, wanted: Indices) -> Matrix:
        kept = np.flatnonzero(model.linear.kept)
        x = self.coordinates[:, [self.names.index(model.design.names[j]) for j in kept]]
        y = self.coordinates[:, self.names.index(model.formula.response.label)]
        basis, triangle = np.linalg.qr(x)
        # Each wanted slope is this combination of the slopes along the equation's own basis.
        contrasts = np.linalg.inv(triangle)[kept.searchsorted(wanted)].T
        crossed = basis.T @ moments
        inverse = np.linalg.solve(crossed @ basis, contrasts[None])
        slopes: Matrix = np.einsum("rij,ri->rj", inverse, crossed @ y)
        inflation = (inverse * contrasts).sum(axis=1) / (contrasts**2).sum(axis=0)
        slopes[abs(inflation) > _INESTIMABLE] = np.nan
        return slopes


def _counts(random: np.random.Generator, totals: Indices, units: int) -> Matrix:
    """How often each unit is drawn, in resamples that draw `totals` times among them."""
    drawn, total = np.repeat(units * np.arange(len(totals)), totals), int(totals.sum())
    if units & (units - 1):
        drawn += random.integers(units, size=total, dtype=np.uint16)
    else:
        # Among a power of two, the generator's own bits are uniform draws, four to a word.
        drawn += random.bit_generator.random_raw(total // 4 + 1).view(np.uint16)[:total] & units - 1
    return np.bincount(drawn, minlength=units * len(totals)).reshape(-1, units).astype(float)


def _columns(
    designs: Sequence[Design], names: Sequence[str], frame: Frame
) -> tuple[list[Values], list[Values], list[Values]]:
    columns: dict[str, Vector] = {}
    for design in designs:
        own = (*design.names, design.formula.response.label)
        columns |= dict(zip(own, design.augmented(frame).to_array().T, strict=True))
    weights, recipe = design.weights(frame), design.recipe
    labels = np.zeros(0, dtype=str)
    if isinstance(cluster := recipe.options.cluster, str):
        codes = as_codes(frame[cluster], recipe.columns[cluster].kind)
        labels = np.array(list(codes.labels), dtype=str)[codes.codes]
    weights = np.ones(frame.size) if weights is None else weights
    return [np.array([columns[name] for name in names])], [weights], [labels]
