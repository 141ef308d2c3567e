"""The plots of a fit, by name."""

from collections.abc import Callable, Sequence

from betahat.errors import OptionError, require_choice
from betahat.messages import Text
from betahat.model.model import Model
from betahat.plots.figure import Figure
from betahat.results.figures.ccpr import component_plus_residual
from betahat.results.figures.coefficients import coefficient_panels
from betahat.results.figures.effects import effect_panels
from betahat.results.figures.influence import influence_panels
from betahat.results.figures.partial import partial_regression
from betahat.results.figures.residuals import residual_panels
from betahat.results.figures.subject import Naming, Subject

_DESCRIBERS: dict[str, Callable[[Subject], Figure]] = {
    "partial": partial_regression,
    "ccpr": component_plus_residual,
    "residuals": residual_panels,
    "influence": influence_panels,
    "coefficients": coefficient_panels,
    "effects": effect_panels,
}
KINDS = tuple(_DESCRIBERS)
_OF_ROWS = ("residuals", "influence")


def kinds_for(model: Model) -> list[str]:
    """The plots that this model has, given its terms and whether its rows are at hand."""
    if model.rows is None:
        return ["coefficients"]
    has_predictor = model.solution.kept[model.formula.intercept :].any()
    return [kind for kind in KINDS if has_predictor or kind in (*_OF_ROWS, "coefficients")]


def figure_of(
    model: Model, kind: str, naming: Naming, terms: Sequence[str] = (), most: int = Subject.most
) -> Figure:
    require_choice("kind", kind, KINDS)
    if kind not in kinds_for(model):
        key = "fitting.needs_data" if model.rows is None else "plots.no_predictor"
        raise OptionError(Text(key, kind=kind))
    if terms and kind in _OF_ROWS:
        raise OptionError(Text("plots.terms_unused", kind=kind))
    return _DESCRIBERS[kind](Subject(model, naming, terms, most))
