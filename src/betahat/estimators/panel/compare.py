"""Models with bars are nested only in the terms before them."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.analyses.compare.nesting import information_criteria, is_nested, nested_test
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.families import Family
from betahat.estimators.glm.response import Response
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.estimators.panel.least_squares import fit_panel
from betahat.estimators.panel.poisson_estimate import poisson_sums
from betahat.inference.estimates import FTest
from betahat.model.model import Model
from betahat.passes.rows import Rows


@is_nested.override(PanelLeastSquares)
@is_nested.override(PanelPoisson)
def _is_nested(large: Model, small: Model) -> bool:
    outer, inner = large.formula, small.formula
    if outer.instruments or inner.instruments or set(outer.absorbed) != set(inner.absorbed):
        return False
    if large.estimate.link.is_identity:
        return is_nested.default(large, small)
    # Each Poisson model sweeps its columns under its own weights, so their spans tell nothing.
    same = [(m.estimator, m.formula.response, set(m.formula.offsets)) for m in (large, small)]
    is_larger = large.linear.rank > small.linear.rank
    if large.nobs < small.nobs:
        # Robust errors allow only Wald's test, which cannot see the separated rows.
        is_larger = large.covariance.meat is None
    return is_larger and set(inner.terms) < set(outer.terms) and same[0] == same[1]


@nested_test.override(PanelPoisson)
def _nested_test(large: Model, small: Model) -> FTest:
    """The rows that only `large` set aside have no deviance at its limit, so deviances compare."""
    if large.nobs == small.nobs:
        return nested_test.default(large, small)
    found = _criteria(large, small.training_rows)
    df = found["count"] - small.estimate.rank - small.estimate.absorbed_parameters
    gain = max(poisson_sums(small)[0] - found["deviance"], 0.0)
    return FTest(gain / (df * large.estimate.dispersion or math.nan), df, large.estimate.df)


@information_criteria.override(PanelPoisson)
def _criteria(model: Model, rows: Rows | None = None) -> Any:
    """On `rows`, those of the model with dummies, which fits each separated row exactly."""
    if rows is None:
        return information_criteria.default(model)
    own, design, estimate = model.training_rows, model.design, estimate_of(model)
    rows = replace(own, screen=replace(own.screen, usable=rows.screen.usable))
    # The coefficients that rest on those rows alone count too, and least squares keeps them.
    linear, tally = fit_panel(rows, design)
    response, count = estimate.response.scaled(design, tally), tally.used - linear.df_resid
    deviance = poisson_sums(model)[0] * estimate.unit_weight / response.unit_weight
    likelihood = rows.reduce(partial(_saturated, design, response, estimate.family)) - deviance / 2
    aic, bic = (cost * count - 2 * likelihood for cost in (2, math.log(tally.used)))
    criteria = {"log_likelihood": likelihood, "aic": aic, "bic": bic}
    return {**criteria, "rank": linear.rank, "count": count, "deviance": deviance}


def _saturated(design: Design, response: Response, family: Family, frame: Frame) -> float:
    y, weights = response.numbers(design, frame), response.weights(design, frame)
    each = family.saturated(y, np.ones(len(y)) if weights is None else weights, 1.0)
    return float(each.sum())
