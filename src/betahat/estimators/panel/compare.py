"""Models with bars are nested only in the terms before them."""

from betahat.analyses.compare.nesting import is_nested
from betahat.estimators.panel import PanelLeastSquares, PanelPoisson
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
    is_larger = large.linear.rank > small.linear.rank and set(inner.terms) < set(outer.terms)
    return is_larger and same[0] == same[1]
