"""The joint test of linear restrictions on the coefficients, and each restriction on its own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from betahat.errors import Note, OptionError
from betahat.inference.anova import untested_note
from betahat.inference.equations import Equation, read_equations
from betahat.inference.estimates import Estimates, FTest, combined, is_unbounded, wald
from betahat.inference.hypotheses import dependencies
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.passes.threads import steady_blas

MAX_RESTRICTIONS = 10_000


@dataclass(frozen=True, eq=False)
class Restrictions:
    """The estimates are of the `combinations`, with t and p against their `values`."""

    combinations: list[str]
    values: Vector
    estimates: Estimates
    joint: FTest
    notes: list[Note]


def restrictions(model: Model, hypothesis: str) -> Restrictions:
    design, aliased = model.design, ~(model.linear.kept | model.estimate.unbounded)
    equations = read_equations(hypothesis, design, frozenset(np.flatnonzero(aliased).tolist()))
    if len(equations) > MAX_RESTRICTIONS:
        raise OptionError(Text("inference.too_many_restrictions", limit=MAX_RESTRICTIONS))
    if not all(equation.weights for equation in equations):
        raise OptionError(Text("inference.no_coefficient"))
    contrasts = np.zeros((len(equations), design.width))
    for row, equation in zip(contrasts, equations, strict=True):
        row[list(equation.weights)] = list(equation.weights.values())
    values = np.array([equation.value for equation in equations])
    names = [_spelled(equation, design.names) for equation in equations]
    if unbounded := list(compress(names, is_unbounded(model, contrasts))):
        raise OptionError(Text("inference.unbounded", names=some(unbounded)))
    notes = _aliasing_notes(model, contrasts, names)
    independent = _independent(contrasts, values, names)
    if repeats := len(equations) - len(independent):
        notes.append(Note("redundant_restrictions", Text("inference.redundant", count=repeats)))
    with steady_blas(design.width):
        joint = wald(model, contrasts[independent], values[independent])
    if math.isnan(joint.f_value):
        notes += untested_note(model, tuple(names))
    (estimate, errors, df), level = combined(model, contrasts), model.options.level
    against = Estimates.of(estimate - values, errors, df, level)
    each = Estimates.of(estimate, errors, df, level)
    each = replace(each, t_value=against.t_value, p_value=against.p_value)
    return Restrictions(names, values, each, joint, notes)


def _aliasing_notes(model: Model, contrasts: Matrix, names: list[str]) -> list[Note]:
    """Where no aliased coefficient is named, the test is the summary's: of the fit without them."""
    linear = model.linear
    unknown = tuple(names[i] for i in np.flatnonzero(~linear.estimable(contrasts)))
    if not unknown:
        return []
    named = np.flatnonzero(contrasts.any(axis=0) & ~linear.kept)
    if len(named):
        aliased = some([model.design.names[j] for j in named])
        raise OptionError(Text("inference.untestable", names=some(unknown), aliased=aliased))
    return [
        Note("without_aliased", Text("inference.without_aliased", names=some(unknown)), unknown)
    ]


def _independent(contrasts: Matrix, values: Vector, names: list[str]) -> Indices:
    first, others, weights = dependencies(contrasts, 1e-13)
    implied, sizes = weights @ values[first], np.abs(weights) @ np.abs(values[first])
    for wrong in np.flatnonzero(np.abs(implied - values[others]) > 1e-12 * sizes):
        involved = sorted([others[wrong], *first[weights[wrong] != 0]])
        equations = [f"{names[i]} = {values[i]:.15g}" for i in involved]
        raise OptionError(Text("inference.contradiction", equations=some(equations)))
    return np.sort(first)


def _spelled(equation: Equation, names: Sequence[str]) -> str:
    parts = [
        ("- " if weight < 0 else "+ ") + f"{abs(weight):.12g}*" * (abs(weight) != 1) + names[place]
        for place, weight in equation.weights.items()
    ]
    return " ".join(parts).removeprefix("+ ")
