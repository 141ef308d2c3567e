"""The predictors whose own effects are part of the absorbed ones."""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.estimators.panel import PanelLeastSquares
from betahat.estimators.panel.columns import visit_blocks
from betahat.estimators.panel.least_squares import levelled
from betahat.estimators.panel.levels import survey_levels
from betahat.estimators.panel.within import Sweep, raw_lengths, sweep_out, swept_sums
from betahat.formula import Name
from betahat.inference.scenarios import Input, Scenarios, absorbed_inputs
from betahat.model.model import Model
from betahat.numerics.aliasing import DOUBLE_TOLERANCE
from betahat.numerics.matrix import BlockMatrix


@absorbed_inputs.override(PanelLeastSquares)
def _absorbed_inputs(model: Model) -> list[Input]:
    """Each is swept as its own term would have been."""
    design, formula, scenarios = model.design, model.formula, Scenarios(model)
    found = dict.fromkeys(source for term in formula.terms for source in scenarios.inputs(term))
    is_left = ~model.estimate.absorbed_columns
    left = [t for t, span in design.spans.items() if is_left[span].any() and not t.variables[1:]]
    alone = [term.variables[0] for term in left]
    varying = {*alone, *(v.expression.name for v in alone if isinstance(v.expression, Name))}
    inputs = [source for source in found if source not in varying]
    if not (inputs and formula.absorbed):
        return []
    probes = partial(_probes, design, inputs)
    rows = model.training_rows.reading(scenarios.ties.columns)
    survey = survey_levels(rows, design, probes, counts=False)
    blocks, sweep = partial(levelled, design, probes, survey.levels), Sweep(survey.shift)
    sums = visit_blocks(survey.rows, blocks, partial(swept_sums, sweep))
    names = [source if isinstance(source, str) else source.label for source in inputs]
    slack = DOUBLE_TOLERANCE * raw_lengths(sums[0], sweep.shift, survey.tally.weight, names)
    vanished = sweep_out(survey.rows, blocks, survey.equations, sweep, sums, slack)[0].vanished
    assert vanished is not None
    return list(compress(inputs, vanished))


def _probes(design: Design, inputs: Sequence[Input], frame: Frame) -> BlockMatrix:
    """A factor is one irregular mixture of its dummies, which vanishes only if all of them do."""
    evaluator = design.evaluator(frame)
    columns = [
        # A score's item may have gaps.
        np.nan_to_num(np.asarray(frame.numbers(source), dtype=float))
        if isinstance(source, str)
        else np.sin(design.value(source, evaluator) + 1.0)
        for source in inputs
    ]
    width, weights = len(columns), design.weights(frame)
    return BlockMatrix(frame.size, width, columns, np.arange(width), (), False, weights)
