"""First stages, Anderson and Rubin's confidence set, endogeneity and overidentification.

Each is a regression among the joint columns, solved on their R and tested with the model's errors.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import eigvals, null_space
from scipy.special import chdtrc, fdtri

from betahat.estimators.panel.columns import JointColumns, Recombination
from betahat.estimators.panel.estimate import PanelEstimate
from betahat.inference.estimates import FTest, coefficient_estimates, wald_along
from betahat.model.model import Model, once
from betahat.model.sandwich import estimate_covariance
from betahat.model.strict_json import plain, records
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.arrays import Matrix, Vector
from betahat.numerics.solution import Solution
from betahat.numerics.triangle import Triangle, triangulate

Json = dict[str, Any]


@once
def instrument_tests(model: Model) -> Json:
    """As JSON has them; nothing for a model without instruments."""
    if not model.formula.instruments:
        return {}
    estimate = model.estimate
    assert isinstance(estimate, PanelEstimate)
    assert estimate.columns and estimate.joint and estimate.recombination  # noqa: PT018
    stages = _Stages(model, estimate, estimate.columns, estimate.joint)
    start, unit = stages.columns.exogenous, np.eye(len(estimate.joint.shift))
    kept = np.flatnonzero(model.linear.kept[start:])
    instrumented, fitted = (
        unit[stages.columns.instrumented[kept]],
        estimate.recombination.maps[kept],
    )
    residual = unit[-1] - model.linear.centered @ unit[stages.columns.predictors]
    firsts = [stages.on_instruments(column) for column in instrumented]
    if not firsts:
        return {}
    reach = np.array([first.linear.effects[stages.given :] for first in firsts])
    # The test adds a coefficient for each instrumented column, and needs a row beyond those.
    endogeneity = FTest(math.nan, len(kept), 0)
    if estimate.df_resid > len(kept):
        both = stages.regression(start, np.vstack([instrumented, fitted, unit[-1]]))
        if both.covariance.is_mended:
            # Mending depends on the columns and their origins, and not on their span alone. So it
            # takes the columns as the user gave them, beside the first stages' residuals.
            left = (instrumented - fitted)[both.linear.kept[-len(kept) :]]
            origins = np.pad(instrumented @ estimate.joint.shift, (0, len(left) + 1))
            both = stages.regression(start, np.vstack([instrumented, left, unit[-1]]), origins)
        endogeneity = _test_beyond(both, model.linear.rank)
    found = {
        "first_stage": [
            {"term": model.design.names[start + j], **stages.first_stage(first)}
            | (stages.conditional(instrumented, reach, i) if len(kept) > 1 else {})
            for i, (j, first) in enumerate(zip(kept, firsts, strict=True))
        ],
        "endogeneity": endogeneity.content(),
        "overidentification": stages.overidentification(residual, reach),
        "anderson_rubin": None,
    }
    if len(kept) == 1:
        b = model.linear.estimates[start + kept[0]]
        if (ends := stages.anderson_rubin(residual, instrumented[0], firsts[0])) is not None:
            found["anderson_rubin"] = [{"conf_low": b + lo, "conf_high": b + hi} for lo, hi in ends]
    return dict(plain(found))


@dataclass(frozen=True, eq=False)
class _Stages:
    """A combination of the joint columns is given by its weights on them."""

    model: Model
    estimate: PanelEstimate
    columns: JointColumns
    joint: Triangle

    @property
    def given(self) -> int:
        """The number of exogenous columns that are not aliased."""
        return int(self.model.linear.kept[: self.columns.exogenous].sum())

    def regression(
        self, count: int, maps: Matrix, origins: Vector | float = 0.0, *, solved: bool = True
    ) -> Model:
        """Of the last of these combinations on the first `count` columns and the other ones.

        They combine the shifted columns, and have their `origins` added. Unless it is `solved`,
        the errors take that last combination itself for the residual.
        """
        joint, model, zeros = self.joint, self.model, np.zeros(len(maps))
        r = triangulate(np.hstack([joint.r[:, :count], joint.r @ maps.T]))
        triangle = Triangle(r, np.append(joint.shift[:count], zeros), joint.nobs)
        assert self.estimate.tolerance is not None
        tolerance = np.append(self.estimate.tolerance[:count], zeros[1:] + 1e3 * DOUBLE_TOLERANCE)
        linear = Solution.of(triangle, tolerance)
        linear = replace(linear, shift=np.append(joint.shift[:count], zeros + origins)[:-1])
        if not solved:
            linear = replace(linear, centered=0 * linear.centered, rss=float(r[:, -1] @ r[:, -1]))
        if linear.rss <= (1e-13 * triangle.lengths[-1]) ** 2 or model.estimate.is_perfect:
            linear = replace(linear, rss=0.0)
        recombination = Recombination(count, maps, joint.shift, zeros + origins)
        estimate = replace(self.estimate, linear=linear, recombination=recombination)
        how = model.covariance.kind, model.covariance.lags
        covariance = estimate_covariance(model.training_rows, model.design, estimate, *how)
        return replace(model, estimate=estimate, covariance=covariance, stored={})

    def on_instruments(self, combination: Vector, *, solved: bool = True) -> Model:
        return self.regression(self.columns.first_stage.width, combination[None], solved=solved)

    def first_stage(self, first: Model) -> Json:
        gain, start = first.linear.effects[self.given :], self.columns.exogenous
        numbers = {k: v[start:] for k, v in coefficient_estimates(first).columns().items()}
        found = _test_beyond(first, self.given).content()
        if first.covariance.meat is not None and len(gain) > 1:
            # Montiel Olea and Pflueger's (2013), which one small variance cannot inflate.
            variance = first.covariance.meat.diagonal()[self.given :].sum()
            found["effective_f_value"] = float(gain @ gain) / (variance or math.nan)
        return {
            **found,
            "partial_r_squared": gain @ gain / (gain @ gain + first.estimate.residual_length**2),
            "coefficients": records({"term": self.columns.first_stage.names[start:], **numbers}),
        }

    def conditional(self, instrumented: Matrix, reach: Matrix, i: int) -> Json:
        """Sanderson and Windmeijer's (2016) F: of what the other instrumented columns leave."""
        others = np.arange(len(reach)) != i
        shares = np.linalg.lstsq(reach[others].T, reach[i])[0]
        left = self.on_instruments(instrumented[i] - shares @ instrumented[others])
        test = _test_beyond(left, self.given)
        return {"conditional_f_value": test.chi_square / (test.df - len(shares))}

    def overidentification(self, residual: Vector, reach: Matrix) -> Json | None:
        """Sargan's statistic, or under robust errors Hansen's J."""
        if not (df := reach.shape[1] - len(reach)):
            return None
        found = self.on_instruments(residual, solved=False)
        estimate, covariance = found.estimate, found.covariance
        spare = null_space(reach / np.linalg.norm(reach, axis=1, keepdims=True)).T[-df:]
        basis = np.pad(spare, ((0, 0), (self.given, 0)))
        statistic = wald_along(found, basis, basis @ found.linear.effects).chi_square
        # Neither has a factor for small samples, but absorbed effects use up rows.
        rows = estimate.nobs - estimate.absorbed_parameters
        if covariance.kind == "classical":
            statistic *= rows / estimate.df_resid
        else:
            statistic *= estimate.small_sample_factor(covariance.kind, covariance.clusters)
            statistic *= 1.0 if covariance.clusters else rows / estimate.nobs
        test = "sargan" if covariance.kind == "classical" else "hansen"
        return {"test": test, "chi_square": statistic, "df": df, "p_value": chdtrc(df, statistic)}

    def anderson_rubin(
        self, residual: Vector, column: Vector, first: Model
    ) -> list[tuple[float, float]] | None:
        """The distances d from the estimate at which the instruments do not explain e - d x.

        Their effects g are linear in d and their covariance V is quadratic, so the ends are among
        the roots of det(critical V - g g'), which are eigenvalues.
        """
        at_estimate = self.on_instruments(residual)
        if math.isnan((test := _test_beyond(at_estimate, self.given)).f_value):
            return None
        scale = math.sqrt(at_estimate.estimate.dispersion / (first.estimate.dispersion or 1.0))
        unit = math.sqrt(at_estimate.estimate.dispersion)
        v0, v2, both = (
            _meat(each)[self.given :, self.given :] / unit**2
            for each in (at_estimate, first, self.on_instruments(residual - scale * column))
        )
        v2 = v2 * scale**2
        v1 = both - v0 - v2
        g0 = at_estimate.linear.effects[self.given :] / unit
        g1 = first.linear.effects[self.given :] * (-scale / unit)
        critical = test.df * fdtri(test.df, test.df_resid, self.model.options.level)
        crossed, (zero, one) = np.outer(g0, g1), (0 * v0, np.eye(test.df))
        a0, a2 = critical * v0 - np.outer(g0, g0), critical * v2 - np.outer(g1, g1)
        a1 = critical * v1 - crossed - crossed.T
        roots = eigvals(np.block([[zero, one], [-a0, -a1]]), np.block([[one, zero], [zero, a2]]))
        ends = np.unique(roots[np.isfinite(roots)].real).tolist() or [0.0]
        outside = 1 + 2 * max(-ends[0], ends[-1])
        intervals: list[tuple[float, float]] = []
        for low, high in pairwise([-math.inf, *ends, math.inf]):
            d = (max(low, -outside) + min(high, outside)) / 2
            g = g0 + d * g1
            if g @ np.linalg.lstsq(v0 + d * v1 + d * d * v2, g)[0] <= critical:
                joins = intervals and intervals[-1][1] == low * scale
                intervals.append((intervals.pop()[0] if joins else low * scale, high * scale))
        return intervals


def _test_beyond(model: Model, given: int) -> FTest:
    """Of all coefficients after the first `given` that are not aliased."""
    rank = model.linear.rank
    return wald_along(model, np.eye(rank - given, rank, given), model.linear.effects[given:])


def _meat(model: Model) -> Matrix:
    meat = model.covariance.meat
    return np.eye(model.linear.rank) * model.estimate.dispersion if meat is None else meat
