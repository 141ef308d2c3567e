"""A fitted mixed model: its predictions, its degrees of freedom and its statistics."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.estimators.mixed.effects import RandomEffects
from betahat.estimators.mixed.equations import Crossed
from betahat.estimators.mixed.groups import groupings_of
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows, exact_at_one
from betahat.model.model import Model
from betahat.model.new_rows import Flags, NewRows
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.solution import Solution

_ARRAYS = ("sensitivities", "column_sizes", "mean_direction")
_NUMBERS = ("df_sigma", "log_likelihood", "fixed_variance", "residual_squares", "noise")


@dataclass(frozen=True)
class MixedStatistics(Statistics):
    nobs: int = shown("count", headline=True)
    df_model: int = shown("whole")
    sigma: float = shown("estimate", headline=True, compared=True)
    icc: float = shown("ratio", "mixed", headline=True, compared=True)
    marginal_r_squared: float = shown("ratio", "mixed", headline=True, compared=True)
    conditional_r_squared: float = shown("ratio", "mixed", headline=True, compared=True)
    log_likelihood: float = shown("statistic", "mixed")
    # Not `compared`: under REML they say nothing of models with other fixed effects.
    aic: float = shown("statistic")
    bic: float = shown("statistic")


@dataclass(frozen=True, eq=False)
class MixedEstimate(Estimate):
    """`linear` is the generalized least-squares solution at the estimated variances."""

    linear: Solution
    effects: Sequence[RandomEffects]
    covariances: Sequence[Crossed]
    """Between the errors of different groupings' effects, over sigma²."""
    sensitivities: Matrix
    """For Satterthwaite: along a direction d of length 1, 1 / df = 1 / `df_sigma` + sum (d'Sd)²."""
    column_sizes: Vector
    mean_direction: Vector
    """That of the mean of all rows: the constant, or what the columns give of it."""
    df_sigma: int
    log_likelihood: float
    fixed_variance: float
    """Of X b over the rows, times their mean weight."""
    residual_squares: float
    noise: float

    is_shrunk = True

    @classmethod
    def restored(cls, state: Mapping[str, Any], design: Design, nobs: int) -> Self:
        linear = Solution.restored(state, design.alias_tolerance, nobs)
        pairs = zip(state["effects"], groupings_of(design), strict=True)
        return cls(
            linear,
            [RandomEffects.restored(*pair) for pair in pairs],
            [
                Crossed(tuple(each["pair"]), np.array(each["numbers"]), np.array(each["blocks"]))
                for each in state["covariances"]
            ],
            np.array(state["sensitivities"], float).reshape(-1, linear.rank, linear.rank),
            np.array(state["column_sizes"], float),
            np.array(state["mean_direction"], float),
            *(state[name] for name in _NUMBERS),
        )

    def state(self) -> Mapping[str, Any]:
        found = {name: getattr(self, name) for name in (*_ARRAYS, *_NUMBERS)}
        found["covariances"] = list(map(asdict, self.covariances))
        return self.linear.state() | found | {"effects": [each.state() for each in self.effects]}

    @property
    def dispersion(self) -> float:
        return self.linear.rss / self.df_sigma

    @property
    def residual_length(self) -> float:
        return math.sqrt(self.residual_squares)

    @property
    def rounding(self) -> float:
        return self.noise + 1e-10 * self.residual_length

    @property
    def has_scores(self) -> bool:
        return False

    @property
    def variance_parameters(self) -> int:
        widths = [own.width for each in self.effects for own in each.grouping.designs]
        return 1 + sum(k * (k + 1) // 2 for k in widths)

    @cached_property
    def df(self) -> float:
        """That of the mean of all rows, which intervals of predictions use."""
        return float(self.df_along(self.mean_direction[None])[0])

    def df_along(self, directions: Matrix) -> Vector:
        # The order of the sums follows the layout, which pickling may change.
        directions = np.ascontiguousarray(directions)
        with np.errstate(invalid="ignore", divide="ignore"):
            units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        changes = np.einsum("cij,ij->ci", units @ self.sensitivities, units)
        df: Vector = 1 / (1 / self.df_sigma + np.square(changes).sum(axis=0))
        return df

    def joint_df(self, basis: Matrix) -> float:
        """Fai and Cornelius's, from the principal axes of the tested coefficients' covariance."""
        linear = self.linear
        r = linear.information_root
        contrasts = basis @ (r @ linear.root).T @ r
        contrasts += contrasts[:, :1] * linear.shift
        contrasts = contrasts[:, linear.kept] / self.column_sizes[linear.kept]
        # Each contrast is made to test one coefficient of its own, as those of lmerTest do.
        leading: list[int] = []
        rest = contrasts.copy()
        for _ in basis:
            sizes = np.linalg.norm(rest, axis=0)
            leading.append(j := int(np.argmax(sizes > 1e-7 * sizes.max())))
            rest -= np.outer(rest[:, j], rest[:, j] @ rest) / sizes[j] ** 2
        each = self.df_along(np.linalg.svd(contrasts[:, leading])[0].T @ basis)
        if np.ptp(each) < 1e-8 * each[0] or each.min() <= 2:
            return float(max(each.min(), 2) if np.ptp(each) > 1e-8 * each[0] else each[0])
        total = float((each / (each - 2)).sum())
        return 2 * total / (total - len(each))

    def statistics(self, model: Model) -> MixedStatistics:
        """The shares of variance are Nakagawa's, with Johnson's mean variance for slopes."""
        between = sum(float(np.square(each.root).sum()) for each in self.effects)
        fixed = self.fixed_variance / self.dispersion
        return MixedStatistics(
            nobs=self.nobs,
            df_model=self.rank - model.formula.intercept,
            sigma=math.sqrt(self.dispersion),
            icc=between / (between + 1),
            marginal_r_squared=fixed / (fixed + between + 1),
            conditional_r_squared=(fixed + between) / (fixed + between + 1),
            **self.criteria(self.log_likelihood),
        )

    def notes(self, design: Design) -> Sequence[Note]:
        return [note for each in self.effects for note in each.notes(design)]

    def text_rows(self, design: Design) -> Sequence[tuple[Text, Text | Sequence[str]]]:
        return [
            row
            for each in self.effects
            for row in (
                (Text("mixed.varying_by", group=each.name), each.grouping.names),
                (Text("mixed.groups_of", group=each.name), Text("mixed.number", count=each.count)),
            )
        ]

    def rows(self, design: Design, frame: Frame) -> "MixedRows":
        return MixedRows(design, self, frame)

    def random_part(self, frame: Frame) -> Vector:
        """Z u, in which a new group's effects are 0."""
        total = np.zeros(frame.size)
        for each in self.effects:
            numbers = each.numbers(frame)
            values = each.values.take(numbers, axis=1) * (numbers >= 0)
            total += np.einsum("ij,ij->j", each.working(frame), values)
        return total

    def predictor(self, design: Design, frame: Frame, matrix: BlockMatrix) -> Vector:
        return self.linear.values(matrix) + self.random_part(frame)

    def predictor_variances(self, covariance: Covariance, new: NewRows) -> Vector:
        return self.dispersion * self.relative_variances(new.frame, new.matrix)

    def relative_variances(self, frame: Frame, matrix: BlockMatrix) -> Vector:
        """Of the error in X b + Z u, over sigma². A new group's effects are all error."""
        numbers = [each.numbers(frame) for each in self.effects]
        columns = [each.working(frame) for each in self.effects]
        variances = np.zeros(frame.size)
        for each, own, z in zip(self.effects, numbers, columns, strict=True):
            known = np.einsum("ig,ijg,jg->g", z, each.uncertainty[..., own], z)
            variances += np.where(own >= 0, known, np.square(each.root.T @ z).sum(axis=0))
        for crossed in self.covariances:
            i, j = crossed.pair
            between = crossed.at(numbers[i], numbers[j])
            variances += 2 * np.einsum("ig,ijg,jg->g", columns[i], between, columns[j])
        for tile in matrix.tiles(self.linear.shift, outputs=self.rank):
            directions, rows = tile.times(self.linear.root.T), tile.rows
            for each, own, z in zip(self.effects, numbers, columns, strict=True):
                for column, leaning in zip(
                    z[:, rows] * (own[rows] >= 0), each.leaning, strict=True
                ):
                    directions -= leaning[:, own[rows]] * column
            variances[rows] += np.square(directions).sum(axis=0)
        return variances

    def error_squares(self, residuals: Vector, weights: Vector, means: Vector) -> float:
        """The groups' effects take up a part of each error, up to half of it in groups of two."""
        return self.dispersion * len(residuals)

    def flag(self, new: NewRows, flags: Flags) -> None:
        super().flag(new, flags)
        for each in self.effects:
            is_new = each.numbers(new.frame) < 0
            flags.mark(is_new & flags.usable, "new_group", each.name, "new_group")


@dataclass(frozen=True, eq=False)
class MixedRows(FittedRows):
    """Fitted values and residuals are conditional: they include the groups' effects."""

    estimate: MixedEstimate

    @cached_property
    def deviations(self) -> Vector:
        linear = self.estimate.linear
        fixed = self.matrix.times(linear.centered, linear.shift)
        return fixed + self.estimate.random_part(self.frame)

    @cached_property
    def leverage(self) -> Vector:
        """The variance of a weighted residual is sigma² (1 - leverage), as in least squares."""
        variances = self.estimate.relative_variances(self.frame, self.matrix)
        leverage = variances if self.weights is None else variances * self.weights
        return exact_at_one(leverage, self.estimate.linear)


def effects_in(model: Model) -> Sequence[RandomEffects]:
    assert isinstance(model.estimate, MixedEstimate)
    return model.estimate.effects
