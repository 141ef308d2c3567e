"""The plots of a fit, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from betahat.errors import OptionError, require_choice
from betahat.inference.events import event_studies
from betahat.messages import Text
from betahat.model.estimator import overridable, unavailable
from betahat.model.model import Model
from betahat.plots.figure import Figure
from betahat.results.figures.ccpr import component_plus_residual
from betahat.results.figures.coefficients import coefficient_panels
from betahat.results.figures.effects import effect_panels
from betahat.results.figures.events import event_panels
from betahat.results.figures.influence import influence_panels
from betahat.results.figures.partial import partial_regression
from betahat.results.figures.plotter import Plotter
from betahat.results.figures.residuals import residual_panels
from betahat.results.reports.labels import Labels


@dataclass(frozen=True)
class PlotKind:
    """One kind of plot. Its title is the entry of its name in the catalogue `plots`."""

    describe: Callable[[Plotter], Figure]
    _: KW_ONLY
    of_terms: bool = True
    """Whether it shows terms, among which the user may choose."""
    needs_rows: bool = True
    needs_scores: bool = False
    in_report: bool = True


PLOTS = {
    "coefficients": PlotKind(coefficient_panels, needs_rows=False),
    "effects": PlotKind(effect_panels),
    "partial": PlotKind(partial_regression, needs_scores=True),
    "ccpr": PlotKind(component_plus_residual, in_report=False),
    "residuals": PlotKind(residual_panels, of_terms=False),
    "influence": PlotKind(influence_panels, of_terms=False, needs_scores=True),
}
KINDS = tuple(PLOTS)


@overridable("figures")
def plot_kinds(model: Model) -> Mapping[str, PlotKind]:
    """The plots of this kind of model, in the order of a report."""
    has_scores = model.estimate.has_scores
    kinds = {name: kind for name, kind in PLOTS.items() if has_scores or not kind.needs_scores}
    events = {"event": PlotKind(event_panels, needs_rows=False)} if event_studies(model) else {}
    return events | kinds


def kinds_for(model: Model) -> list[str]:
    """The plots that this model has, given its terms and whether its rows are at hand."""
    has_predictor = model.linear.kept[model.formula.intercept :].any()
    return [
        name
        for name, kind in plot_kinds(model).items()
        if not kind.needs_rows or (model.rows is not None and (has_predictor or not kind.of_terms))
    ]


def figure_of(
    model: Model, kind: str, naming: Labels, terms: Sequence[str] = (), most: int = Plotter.most
) -> Figure:
    kinds = plot_kinds(model)
    if kind == "event" and kind not in kinds:
        raise OptionError(Text("events.none"))
    if kind in KINDS and kind not in kinds:
        instead = Text("plots.kinds_instead", kinds=list(kinds))
        raise unavailable(model.design.recipe, Text(f"plots.{kind}"), instead)
    require_choice("kind", kind, kinds)
    if kind not in kinds_for(model):
        key = "fitting.needs_data" if model.rows is None else "plots.no_predictor"
        raise OptionError(Text(key, kind=kind))
    if terms and not kinds[kind].of_terms:
        raise OptionError(Text("plots.terms_unused", kind=kind))
    return kinds[kind].describe(Plotter(model, naming, terms, most))
