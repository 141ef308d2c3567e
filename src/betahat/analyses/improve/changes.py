"""The changes that are tried at each step: those of `suggest`, products, families and penalties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from betahat.analyses.suggest.candidates import (
    FALSE_ALARM,
    Candidate,
    in_formula,
    main_effects,
    predictor_changes,
)
from betahat.analyses.suggest.probing import Sample
from betahat.data.blocks import Kind
from betahat.formula import Name, read_formula
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.scale import measured
from betahat.numerics.arrays import Matrix

# Once a model has proved wrong, a product needs less: this chance is then over all products.
_FALSE_ALARM_LATER = 0.5
_MOST_CROSSED, _MOST_TESTED, _FINALISTS = 30, 6, 2
_ROWS_PER_COLUMN = 10


def term_changes(model: Model, sample: Sample, *, is_changed: bool) -> list[Candidate]:
    """The likeliest few curves and interactions.

    Cubic splines, and products of a curve's every column, swing wide just beyond their rows. A
    search that stacks them is sooner or later far off, so it takes segments and `_products`.
    """
    alone = [variable.expression for variable in main_effects(model.formula)]
    is_bent = {
        each.columns[0]: not isinstance(each, Name)
        for each in alone
        if len(each.columns) == 1 and each.columns[0] in sample.numbers
    }
    found = predictor_changes(model, sample)
    curves = [each for each in found if each.kind not in ("interaction", "spline")][
        : 2 * _FINALISTS
    ]
    if curves and not is_bent[curves[0].columns[0]]:
        curves += [*_parabola(model, sample, curves)]
    curves = [_sparing_products(model, each) for each in curves]
    crossed = list(_products(model, sample, is_bent, is_changed))
    for each in found:
        bends = [is_bent.get(name) for name in each.columns]
        if each.kind == "interaction" and (None in bends or not any(bends)):
            crossed.append(each)
    crossed.sort(key=lambda each: np.log(sample.size) * each.evidence.df - each.evidence.gain)
    by_pair: dict[frozenset[str], Candidate] = {}
    for each in crossed:
        by_pair.setdefault(frozenset(each.columns), each)
    return [*curves, *list(by_pair.values())[:_FINALISTS]]


def _sparing_products(model: Model, curve: Candidate) -> Candidate:
    """The curve in its column's own term, while the products of numbers stay as they are."""
    numerics, formula = set(model.design.recipe.numerics), model.formula
    products = [t for t in formula.terms if len(t.variables) > 1 and numerics >= {*t.variables}]
    spared = {frozenset(term.columns) for term in products}
    terms = read_formula(curve.formula, tuple(model.training_rows.source.names)).terms
    rest = [t for t in terms if len(t.variables) == 1 or frozenset(t.columns) not in spared]
    return replace(curve, formula=formula.written(term.text for term in (*rest, *products)))


def _parabola(model: Model, sample: Sample, curves: Sequence[Candidate]) -> Iterator[Candidate]:
    """For the most curved column. It may fit worse than the others, and yet extend better."""
    (name,), formula = curves[0].columns, model.formula
    x, term = sample.numbers[name], f"poly({in_formula(model, name)}, 2)"
    evidence = sample.test(((x - x.mean()) / x.std())[None] ** 2)
    written = formula.written(
        ":".join(term if v.expression == Name(name) else v.text for v in each.variables)
        for each in formula.terms
    )
    if evidence.p_value <= FALSE_ALARM and all(written != each.formula for each in curves):
        reason = Text("suggest.curve", fault=Text("suggest.no_line", column=name), term=term)
        yield Candidate("curve", written, reason, (name,), evidence)


def _products(
    model: Model, sample: Sample, is_bent: Mapping[str, bool], is_changed: bool
) -> Iterator[Candidate]:
    """A slope that changes along another column, in a line or a parabola.

    Where that column is a factor or a spline, this takes far fewer coefficients than crossing it.
    """
    formula, columns = model.formula, model.design.recipe.columns
    names = [n for n in is_bent if columns[n].kind is Kind.NUMBER and np.ptp(sample.numbers[n])]
    z = {n: (x - x.mean()) / x.std() for n in names[:_MOST_CROSSED] for x in [sample.numbers[n]]}
    crossed = {frozenset(term.columns) for term in formula.terms}
    shapes = [
        (a, b, degree)
        for a, b in permutations(z, 2)
        for degree in (1, 2)
        if frozenset((a, b)) not in crossed
        and (is_bent[a] if degree == 2 else a < b and (is_bent[a] or is_bent[b]))
    ]

    def product(shape: tuple[str, str, int]) -> Matrix:
        a, b, degree = shape
        return np.array([z[a] * z[b], (z[a] ** 2 - 1) * z[b]][:degree])

    def promise(shape: tuple[str, str, int]) -> float:
        added = product(shape) * sample.roots
        left = np.square(added).sum(axis=1) - np.square(added @ sample.basis.T).sum(axis=1)
        return float(
            ((added @ sample.residuals) ** 2 / np.maximum(left, 1e-9)).sum() / shape[2] ** 0.5
        )

    has_room = sample.size >= _ROWS_PER_COLUMN * model.design.width
    bar = _FALSE_ALARM_LATER if is_changed and has_room else FALSE_ALARM
    for a, b, degree in sorted(shapes, key=promise, reverse=True)[:_MOST_TESTED]:
        evidence = sample.test(product((a, b, degree)))
        if evidence.p_value <= bar / len(shapes):
            first, second = in_formula(model, a), in_formula(model, b)
            term = f"poly({first}, 2):{second}" if degree == 2 else f"{first}:{second}"
            written = formula.written([*(each.text for each in formula.terms), term])
            reason = Text("suggest.interaction", first=b, second=a)
            yield Candidate("interaction", written, reason, (a, b), evidence)


def outcome_changes(model: Model, sample: Sample) -> Iterator[Candidate]:
    """Other scales and families for a plain column, where the residuals bend along the fit."""
    formula, name = model.formula, measured(model.formula)
    bend = sample.test_bend()
    if name not in sample.numbers or bend.p_value > FALSE_ALARM or sample.ranges[name].low < 0:
        return
    is_positive, values = sample.ranges[name].low > 0, np.unique(sample.numbers[name]).tolist()
    outcomes: list[tuple[str, str | None]] = [("", None), ("", "binomial")]
    if len(values) > 2:
        outcomes[1:] = [
            ("", "quasipoisson"),
            ("sqrt", None),
            ("log" if is_positive else "log1p", None),
        ]
        outcomes += [("", "gamma")] * is_positive
    elif values != [0, 1]:
        return
    for function, family in outcomes:
        response = f"{function}({in_formula(model, name)})" if function else in_formula(model, name)
        if (response, family) != (formula.response.text, vars(model.estimator).get("family")):
            written = formula.written([term.text for term in formula.terms], response)
            reason = Text(f"improve.{family or 'response'}", response=response, column=name)
            kind = "family" if family else "response"
            yield Candidate(kind, written, reason, (name,), options={"family": family})


def penalty_changes(model: Model) -> Iterator[Candidate]:
    """Shrinking saves at most the share of the error that the coefficients' own noise makes."""
    if _ROWS_PER_COLUMN * (model.design.width - 1) >= model.nobs:
        for kind in ("ridge", "lasso"):
            named = "penalty", model.formula.text, Text(f"improve.{kind}"), ()
            yield Candidate(*named, is_indicated=False, options={"penalty": kind})
