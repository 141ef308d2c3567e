"""The changes to a formula that are worth cross-validating, most promising first."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.suggest.probing import Evidence, Sample
from betahat.data.blocks import Kind
from betahat.design.design import Design
from betahat.errors import BetahatError, Note
from betahat.formula import Formula, Name, Variable, quote
from betahat.formula.expressions import literal
from betahat.formula.functions import function_of
from betahat.messages import Mention, Text
from betahat.model.model import Model
from betahat.model.scale import measured, response_scale
from betahat.numerics.arrays import Matrix, Values
from betahat.numerics.bases import b_splines

# The chance that a right model lets any curve through; as much again for any interaction,
# and for any other scale of the response.
FALSE_ALARM = 0.005
_MOST_LEVELS = 60
_ROWS_PER_COLUMN = 8
# Degrees of freedom and degree.
_SPLINES = ((6, 3), (10, 3), (4, 1), (9, 1))
# Past this many rows a spline is given its knots, so that its folds need not be fitted one by one.
_MOST_ROWS_FOR_LEARNED_KNOTS = 50_000
_MOST_PAIRS_TESTED = 60
_MOST_CROSSED_COLUMNS = 1_000
COSTLY_SHARE = 0.1
_MOST_COSTLY = 3

# Its kind, its term, and the evidence for it.
_Shape = tuple[str, str, Evidence]


@dataclass(frozen=True)
class Candidate:
    """Of the candidates about the same `columns`, only the best is suggested."""

    kind: str
    formula: str
    reason: Text
    columns: tuple[str, ...]
    evidence: Evidence = Evidence()  # noqa: RUF009
    is_indicated: bool = True
    """Whether the residuals speak for it, so that a smaller gain in the folds confirms it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the estimator that it sets; `None` takes one away."""

    def unfitted(self, error: BetahatError) -> Note:
        return self._passed_over("change_not_fitted", "suggest.unfitted", error.text)

    def unjudged(self, lost: Note) -> Note:
        """`lost` tells of the held-out rows that it could not predict."""
        return self._passed_over("change_not_judged", "suggest.unjudged", lost.text)

    def _passed_over(self, code: str, key: str, problem: Text) -> Note:
        change = [self.formula, *(Mention(*each) for each in self.options.items() if each[1])]
        return Note(code, Text(key, change=change, problem=problem), self.columns)


def predictor_changes(model: Model, sample: Sample) -> list[Candidate]:
    """The curves and interactions that are significant after a Bonferroni correction."""
    found = [*_curves(model, sample), *_interactions(model.design, sample)]
    return sorted(found, key=lambda candidate: 2 * candidate.evidence.df - candidate.evidence.gain)


def main_effects(formula: Formula) -> list[Variable]:
    return [term.variables[0] for term in formula.terms if len(term.variables) == 1]


def _curves(model: Model, sample: Sample) -> Iterator[Candidate]:
    recipe = model.design.recipe
    # A season stays as it is when the trend beside it is bent.
    numerics = {
        v for v in recipe.numerics if not any(function_of(p).is_wave for p in v.expression.walk())
    }
    alone = [v.expression.columns for v in main_effects(recipe.formula) if v in numerics]
    names = [c[0] for c in dict.fromkeys(alone) if len(c) == 1 and c[0] in sample.numbers]
    tested = {}
    for done, name in enumerate(names):
        progress.report(Text("suggest.probing"), done / len(names))
        shapes = _shapes(model, sample, name)
        tested[name] = [(kind, text, sample.test(columns)) for kind, text, columns in shapes]
    bar = FALSE_ALARM / max(sum(map(len, tested.values())), 1)
    for name, shapes_tested in tested.items():
        if not any(evidence.p_value <= bar for _, _, evidence in shapes_tested):
            continue
        replaced = {v for v in numerics if v.expression.columns == (name,)}
        for kind, text, evidence in _finalists(shapes_tested, sample.size):
            terms = (
                ":".join(dict.fromkeys(text if v in replaced else v.text for v in term.variables))
                for term in recipe.formula.terms
            )
            is_line = all(isinstance(v.expression, Name) for v in replaced)
            fault = Text("suggest.no_line" if is_line else "suggest.other_shape", column=name)
            reason = Text(f"suggest.{kind}", fault=fault, term=text)
            yield Candidate(
                kind, recipe.formula.written(dict.fromkeys(terms)), reason, (name,), evidence
            )


def _finalists(shapes: Sequence[_Shape], size: int) -> list[_Shape]:
    """The shape that AIC likes best, and the plainer one that BIC may prefer.

    Cubic pieces can swing wide beyond their training rows, so straight ones are tried beside them.
    """

    def best(among: Sequence[_Shape], penalty: float) -> _Shape:
        return max(among, key=lambda shape: shape[2].gain - penalty * shape[2].df)

    chosen = [best(shapes, 2.0), best(shapes, math.log(size))]
    straight = [shape for shape in shapes if shape[0] == "segments"]
    if straight and chosen[1][0] in ("spline", "curve") and chosen[1][2].df > 1:
        chosen.append(best(straight, 2.0))
    return list(dict.fromkeys(chosen))


def in_formula(model: Model, name: str) -> str:
    return name if model.design.recipe.columns[name].lag else quote(name)


def _shapes(model: Model, sample: Sample, name: str) -> Iterator[tuple[str, str, Matrix]]:
    """Each kind of shape that suits a column, with its term and its columns."""
    x, low, spelled = sample.numbers[name], sample.ranges[name].low, in_formula(model, name)
    values, codes = np.unique(x, return_inverse=True)
    if len(values) < 3:
        return
    room = sample.size // _ROWS_PER_COLUMN
    if model.design.recipe.columns[name].kind is Kind.NUMBER:
        if low >= 0:
            function = "log" if low > 0 else "log1p"
            logs = getattr(np, function)(x)
            yield "log", f"{function}({spelled})", (logs - logs.mean())[None]
        if len(values) <= min(_MOST_LEVELS, room):
            yield "factor", f"C({spelled})", _dummies(codes, len(values))
    z = (x - x.mean()) / x.std()
    powers = np.array([z, z * z, z * z * z])
    for degree in range(2, min(4, len(values) - 1)):
        yield "curve", f"poly({spelled}, {degree})", powers[:degree]
    ordered = np.sort(x)
    for df, degree in _SPLINES:
        knots = ordered[np.linspace(0, len(x) - 1, df - degree + 2).astype(int)]
        size = f"df={df}"
        if model.nobs > _MOST_ROWS_FOR_LEARNED_KNOTS:
            places = 2 - math.floor(math.log10(knots[-2] - knots[1] or 1.0))
            knots[1:-1] = [round(knot, places) for knot in knots[1:-1].tolist()]
            size = f"knots={literal(tuple(knots[1:-1].tolist()))}"
        if min(len(values) // 2, room) >= df and (np.diff(knots) > 0).all():
            term = f"bs({spelled}, {size}{', degree=1' * (degree == 1)})"
            yield (
                "segments" if degree == 1 else "spline",
                term,
                b_splines(x, knots.tolist(), degree),
            )


def _dummies(codes: Values, levels: int) -> Matrix:
    dummies: Matrix = np.equal.outer(np.arange(1, levels), codes).astype(float)
    return dummies


def _interactions(design: Design, sample: Sample) -> Iterator[Candidate]:
    formula, columns = design.formula, _crossable(design, sample)
    present = {term.codes for term in formula.terms}
    widest = min(_MOST_LEVELS, sample.size // _ROWS_PER_COLUMN)
    variables, blocks = list(columns), list(columns.values())
    read = [set(variable.expression.columns) for variable in variables]
    pairs = [
        (i, j)
        for i, j in combinations(range(len(variables)), 2)
        if len(blocks[i]) * len(blocks[j]) <= widest
        and read[i].isdisjoint(read[j])
        and frozenset((variables[i].code, variables[j].code)) not in present
    ]
    for i, j in _likeliest(pairs, blocks, sample):
        progress.report(Text("suggest.probing"), None)
        evidence = sample.test((blocks[i][:, None] * blocks[j]).reshape(-1, sample.size))
        if evidence.p_value <= FALSE_ALARM / len(pairs):
            a, b = variables[i], variables[j]
            text = formula.written([*(term.text for term in formula.terms), f"{a.text}:{b.text}"])
            reason = Text("suggest.interaction", first=a.label, second=b.label)
            about = (*a.expression.columns, *b.expression.columns)
            yield Candidate("interaction", text, reason, about, evidence)


def _crossable(design: Design, sample: Sample) -> dict[Variable, Matrix]:
    """The columns of each main effect, centred and of unit spread."""
    found, total = {}, 0
    for variable in main_effects(design.formula):
        value, levels = sample.values[variable.code], design.levels(variable)
        if levels is not None and not 1 < len(levels) <= _MOST_LEVELS:
            continue
        block = (
            np.atleast_2d(value).astype(float) if levels is None else _dummies(value, len(levels))
        )
        block -= block.mean(axis=1, keepdims=True)
        spreads = block.std(axis=1, keepdims=True)
        total += len(block)
        if total > _MOST_CROSSED_COLUMNS:
            break
        if spreads.any():
            found[variable] = block / np.where(spreads > 0, spreads, 1.0)
    return found


def _likeliest(
    pairs: Sequence[tuple[int, int]], blocks: Sequence[Matrix], sample: Sample
) -> Sequence[tuple[int, int]]:
    """The pairs whose products go most with the residuals. Two matrix products score them all."""
    if len(pairs) <= _MOST_PAIRS_TESTED:
        return pairs
    columns, widths = np.vstack(blocks), np.array([len(block) for block in blocks])
    crossed = (columns * (sample.residuals * sample.roots)) @ columns.T
    np.square(columns, out=columns)
    columns *= sample.roots
    squares = crossed**2 / np.maximum(columns @ columns.T, 1e-300) / np.mean(sample.residuals**2)
    starts, df = np.cumsum(widths) - widths, np.outer(widths, widths)
    totals = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1)
    # Wilson and Hilferty's cube root puts chi-squares of any degrees of freedom on one scale.
    scores = (np.cbrt(totals / df) - 1 + 2 / (9 * df)) * np.sqrt(df)
    order = np.argsort(-scores[tuple(np.array(pairs).T)], kind="stable")
    return [pairs[i] for i in order[:_MOST_PAIRS_TESTED].tolist()]


def response_changes(model: Model, sample: Sample) -> Iterator[Candidate]:
    """The response's column as it is, logged and rooted. Bent residuals speak for them."""
    formula, scale = model.formula, response_scale(model.formula)
    name = measured(formula)
    if not (model.estimate.has_normal_errors and model.estimate.link.is_identity):
        return
    if name not in sample.numbers or not formula.terms or len(np.unique(sample.numbers[name])) < 3:
        return
    low = sample.ranges[name].low
    functions = ["", *(("log" if low > 0 else "log1p", "sqrt") if low >= 0 else ())]
    is_indicated = sample.test_bend().p_value <= FALSE_ALARM
    for function in functions:
        if function != (scale.function if scale else ""):
            text = f"{function}({in_formula(model, name)})" if function else in_formula(model, name)
            written = formula.written([term.text for term in formula.terms], text)
            reason = Text("suggest.response", response=text, column=name)
            yield Candidate("response", written, reason, (name,), is_indicated=is_indicated)


def costly_columns(model: Model) -> Iterator[Candidate]:
    """The model without each of the predictors that have the most gaps."""
    recipe, tally = model.design.recipe, model.tally
    eligible = tally.read - tally.filtered
    optional = set(recipe.predictors) - {*recipe.fillable, *recipe.complete}
    costly = [(n, gaps) for n, gaps in tally.gaps.most_common() if n in optional]
    for name, gaps in costly[:_MOST_COSTLY]:
        smaller = recipe.formula.keeping(t for t in recipe.formula.terms if name not in t.columns)
        if gaps >= COSTLY_SHARE * eligible and (smaller.terms or smaller.intercept):
            reason = Text("suggest.drop", column=name, gaps=gaps, total=eligible)
            yield Candidate("drop", smaller.expanded, reason, (name,))
