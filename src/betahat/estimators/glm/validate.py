"""Held-out rows of a yes or no: AUC and Brier's score, in splits that keep the share of events."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.analyses.validate.document import predicted_against_actual
from betahat.analyses.validate.evaluation import Evaluation
from betahat.analyses.validate.folds import SplitFit
from betahat.analyses.validate.scores import Average, own_scores
from betahat.analyses.validate.splits import strata
from betahat.data.blocks import Codes
from betahat.design.evaluation import Evaluator
from betahat.design.frame import Frame
from betahat.design.levels import occurring
from betahat.design.recipe import Recipe
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.ranking import Ranking
from betahat.messages import Text
from betahat.numerics.arrays import Values, Vector
from betahat.passes.rows import Rows
from betahat.plots.figure import Figure


@dataclass(frozen=True, eq=False)
class EventScores:
    """With trials, both scores are those of the trials written out."""

    ranking: Ranking
    brier: Average

    @classmethod
    def of(cls, actual: Vector, predicted: Vector, weights: Vector | None) -> Self:
        ranking = Ranking.of(
            actual, predicted, np.ones(len(actual)) if weights is None else weights
        )
        return cls(ranking, Average.of((actual - predicted) ** 2 + actual * (1 - actual), weights))

    def merge(self, other: Self) -> Self:
        return type(self)(self.ranking.merge(other.ranking), self.brier.merge(other.brier))

    def content(self) -> dict[str, float]:
        return {"auc": self.ranking.counts().auc, "brier": self.brier.mean}


@own_scores.override(Generalized)
def event_scores(
    fitted: SplitFit, actual: Vector, predicted: Vector, weights: Vector | None
) -> Any:
    is_binomial = fitted.estimate.mean_is(fitted.design) == "probability"
    return EventScores.of(actual, predicted, weights) if is_binomial and len(actual) else None


@strata.override(Generalized)
def event_strata(rows: Rows) -> Values | None:
    if not rows.estimator.takes_levels:
        return None
    labels: dict[str, int] = {}
    classes = []
    for cells in rows.map(partial(_response_cells, rows.recipe)):
        numbers = [labels.setdefault(label, len(labels)) for label in cells.labels]
        classes.append(np.array(numbers, dtype=np.int32)[cells.codes])
    # Numbered in the labels' order, so that the blocks in which the rows came change no split.
    found: Values = np.argsort(np.argsort(list(labels)))[np.concatenate(classes)]
    return found if len(labels) == 2 else None


def _response_cells(recipe: Recipe, frame: Frame) -> Codes:
    cells = Evaluator(frame, recipe.columns).codes(recipe.formula.response.expression)
    present, codes = occurring(cells.codes)
    return Codes(codes, [cells.labels[code] for code in present.tolist()])


@predicted_against_actual.override(Generalized)
def held_out_calibration(evaluation: Evaluation) -> Figure:
    from betahat.estimators.glm.figures import calibration_panel, roc_panel

    scores = evaluation.held_out.scores[0].errors.own
    if scores is None:
        return predicted_against_actual.default(evaluation)
    counts = scores.ranking.counts()
    panels = [calibration_panel(counts, evaluation.model.options.level), roc_panel(counts)]
    captions = [Text("glm.held_out_caption"), Text("glm.calibration_caption")]
    return Figure(panels, Text("glm.held_out"), captions)
