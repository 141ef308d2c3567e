"""The path of a search: its score after each step."""

from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import SearchPath
from betahat.messages import Text
from betahat.plots.figure import Axis, Figure, Label, Line, Panel, Points, Rule

# More names than this do not fit beside one another.
_MOST_NAMED = 30


def path_figure(path: SearchPath, plan: Plan, label: Text) -> Figure:
    scores = [path.start_score, *(step.score for step in path.steps)]
    places = list(range(len(scores)))
    criterion = Axis(label)
    by_test = plan.criterion == "p"
    caption = Text("selection.path_caption_p" if by_test else "selection.path_caption")
    if len(scores) > _MOST_NAMED:
        line = Line(places, scores), Points(places[-1:], scores[-1:], tone="accent")
        panel = Panel(Axis(Text("selection.step"), "count"), criterion, line)
    else:
        names: list[Label] = [Text("selection.start")]
        names += [f"{'+' if step.action == 'add' else '-'} {step.term}" for step in path.steps]
        marks = [
            Line(scores, places, markers=True),
            Points(scores[-1:], places[-1:], tone="accent"),
        ]
        limits = [Rule(x=plan.remove if plan.method == "backward" else plan.enter)] * by_test
        panel = Panel(criterion, Axis("", "category", names), [*limits, *marks])
    return Figure([panel], Text("selection.path"), [caption])
