"""Models with bars are nested only in the terms before them."""

import math
from dataclasses import replace

from betahat.analyses.compare.nesting import is_nested, nested_test
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
from betahat.estimators.panel.least_squares import fit_panel
from betahat.estimators.panel.poisson_estimate import poisson_sums
from betahat.inference.estimates import FTest
from betahat.model.model import Model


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
    # The coefficients that rest on those rows alone count too, and least squares keeps them.
    rows = large.training_rows
    rows = replace(rows, screen=replace(rows.screen, usable=small.training_rows.screen.usable))
    df = fit_panel(rows, large.design)[0].rank - small.linear.rank
    gain = max(poisson_sums(small)[0] - poisson_sums(large)[0], 0.0)
    return FTest(gain / (df * large.estimate.dispersion or math.nan), df, large.estimate.df)
