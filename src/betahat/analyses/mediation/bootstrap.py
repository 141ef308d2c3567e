"""Least squares on thousands of resamples at once.

A resample is a row of counts. One product of the counts with the rows' cross-products gives the
moments of every resample, and each equation is solved from its own part of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat import progress
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.levels import as_codes
from betahat.errors import DataError
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Values, Vector
from betahat.passes.threads import blas

MAX_COLUMNS, MAX_CELLS = 100, 100_000_000
_COUNTS_IN_CACHE, _COUNTS_HELD, _PRODUCTS_HELD = 1 << 16, 1 << 23, 1 << 20
# On unit columns this lets a resample lack a covariate's rare level, and moves no other estimate.
_RIDGE = 1e-13
# A coefficient whose variance is inflated this much rests on the ridge alone.
_INESTIMABLE = 1e11


@dataclass(frozen=True, eq=False)
class EquationColumns:
    """The columns of all equations, each once, with a row of `values` for each."""

    names: list[str]
    values: Matrix
    """Centered, scaled to unit length, and multiplied by the root of the weights."""
    lengths: Vector
    clusters: Indices | None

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
        lengths = np.linalg.norm(values, axis=1)
        lengths[lengths == 0] = 1
        values /= lengths[:, None]
        clusters = np.unique(labels, return_inverse=True)[1] if len(labels) else None
        return cls(names, values, lengths, clusters)

    def length_of(self, name: str) -> float:
        return float(self.lengths[self.names.index(name)])

    @blas.single_threaded()
    def resampled(
        self, models: Sequence[Model], wanted: Sequence[Indices], count: int, seed: int
    ) -> list[Matrix]:
        """For each model, its `wanted` slopes in each resample; NaN where they have no estimate."""
        random = np.random.default_rng(seed)
        width, rows = self.values.shape
        units = rows if self.clusters is None else int(self.clusters.max()) + 1
        step = max(_COUNTS_IN_CACHE // rows, min(64, _COUNTS_HELD // rows), 1)
        found: list[list[Matrix]] = [[] for _ in models]
        for start in range(0, count, step):
            progress.report(Text("mediation.resampling"), start / count)
            counts = _counts(random, min(step, count - start), units)
            moments = self._moments(counts if self.clusters is None else counts[:, self.clusters])
            moments += _RIDGE * np.eye(width)
            for own, model, places in zip(found, models, wanted, strict=True):
                own.append(self._solved(moments, model, places))
        return [np.concatenate(own) for own in found]

    def _moments(self, counts: Matrix) -> Matrix:
        width, rows = self.values.shape
        first, second = np.triu_indices(width)
        sums, step = np.zeros((len(counts), len(first))), _PRODUCTS_HELD // len(first)
        for start in range(0, rows, step):
            tile = self.values[:, start : start + step]
            sums += counts[:, start : start + step] @ (tile[first] * tile[second]).T
        moments = np.empty((len(counts), width, width))
        moments[:, first, second] = moments[:, second, first] = sums
        return moments

    def _solved(self, moments: Matrix, model: Model, wanted: Indices) -> Matrix:
        x = np.array([self.names.index(name) for name in model.design.names])
        y = self.names.index(model.formula.response.label)
        inverse = np.linalg.solve(moments[:, x[:, None], x], np.eye(len(x))[None, :, wanted])
        slopes: Matrix = np.einsum("rij,ri->rj", inverse, moments[:, x, y])
        slopes[abs(inverse[:, wanted, range(len(wanted))]) > _INESTIMABLE] = np.nan
        slopes *= self.lengths[y] / self.lengths[x[wanted]]
        return slopes


def _counts(random: np.random.Generator, resamples: int, units: int) -> Matrix:
    """How often each unit is drawn, when as many are drawn as there are."""
    drawn = random.integers(units, size=(resamples, units))
    drawn += units * np.arange(resamples)[:, None]
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)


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
