"""Predicted against actual, for held-out rows."""

from betahat.analyses.validate.evaluation import Evaluation
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.plots.figure import Axis, Figure, Panel, Points, Rule


@overridable("validate")
def predicted_against_actual(evaluation: Evaluation) -> Figure:
    cloud, model = evaluation.held_out.cloud, evaluation.model
    assert cloud is not None
    response = model.formula.response.label
    rows = model.training_rows.source.row_labels(cloud.positions)
    panel = Panel(
        Axis(Text("validation.actual", response=response)),
        Axis(Text("validation.predicted", response=response)),
        [Rule(slope=1), Points(cloud.y, cloud.x, rows)],
    )
    captions = [Text("validation.plot_caption")]
    if (evaluation.scheme.repeats or 1) > 1:
        captions.append(Text("validation.plot_first_repeat"))
    if cloud.is_thinned:
        captions.append(Text("validation.plot_thinned", shown=len(cloud.x), total=cloud.count))
    return Figure([panel], Text("validation.plot"), captions)
