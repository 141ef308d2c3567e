"""An event study: each period's estimate with its interval, about the reference period."""

from betahat.errors import OptionError
from betahat.inference.events import EventStudy, event_studies
from betahat.messages import Text
from betahat.plots.figure import Axis, Figure, Panel, Points, Rule
from betahat.results.figures.plotter import Plotter
from betahat.results.reports.phrases import f_clause


def event_panels(plotter: Plotter) -> Figure:
    model, terms = plotter.model, plotter.terms()[0]
    if not (studies := [study for study in event_studies(model) if study.term in terms]):
        raise OptionError(Text("events.none"))
    captions = [*plotter.interval_captions()]
    captions += dict.fromkeys(Text("events.at_zero", period=s.periods.level(-1)) for s in studies)
    for study in studies:
        if (test := study.earlier(model)) and (clause := f_clause(test)):
            name = f" ({_multiplied(plotter, study)})" if len(studies) > 1 else ""
            captions.append(Text("events.earlier_caption", name=name, test=clause))
    panels = [_panel(plotter, study) for study in studies]
    return Figure(panels, Text("events.title", response=plotter.response), captions)


def _multiplied(plotter: Plotter, study: EventStudy) -> str:
    return " × ".join(plotter.naming.equation(c.variable, c.level(i)) for c, i in study.others)


def _panel(plotter: Plotter, study: EventStudy) -> Panel:
    kind = "date" if study.is_date else "number" if (study.times % 1).any() else "count"
    marks = [
        Rule(),
        Rule(x=study.reference),
        plotter.intervals(study.columns, study.times),
        Points([study.reference], [0.0], tone="accent"),
    ]
    periods = Axis(plotter.naming.variable(study.periods.variable), kind)  # type: ignore[arg-type]
    return Panel(periods, plotter.estimate_axis, marks, _multiplied(plotter, study))
