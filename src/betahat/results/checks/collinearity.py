"""Variance inflation, which needs no rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.special import fdtrc

from betahat.formula import Term
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.model import Model, once
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.numerics.triangle import column_lengths, triangulate
from betahat.passes.threads import steady_blas
from betahat.results.checks.centering import column_means, constant_columns, constant_vector
from betahat.results.checks.check import ALARM_LEVEL, Check, Diagnostic, Remedy

HIGH, NOTABLE = 10.0, 5.0
_MOST_TIES = 5
# Each term that has powers or interactions of its own costs a decomposition.
_MOST_FAMILIES = 50


@dataclass(frozen=True)
class Inflation:
    """`adjusted` is vif^(1/df), which puts a term of any width on the scale of one column."""

    term: str
    vif: float
    df: int
    adjusted: float
    tied_to: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Predictors:
    """The predictors' cross-products are columns'columns, and their inverse is root root'."""

    columns: Matrix
    root: Matrix
    places: dict[Term, Indices]

    @classmethod
    def of(cls, model: Model, *, centered: bool) -> Self:
        linear = model.linear
        columns, root, kept = linear.information_root, linear.root, linear.kept.copy()
        if model.formula.intercept:
            columns = columns[1:]
        elif centered and len(constant := constant_columns(model)) and kept[constant].all():
            # The same model with an intercept, and the factor's first level as its reference.
            columns = columns - np.outer(constant_vector(model), column_means(model))
            root = root.copy()
            root[constant] -= root[constant[0]].copy()
            kept[constant[0]] = False
        every = np.arange(len(kept))
        places = {term: every[span][kept[span]] for term, span in model.design.spans.items()}
        return cls(columns, root, places)

    @cached_property
    def every(self) -> Indices:
        return np.concatenate([np.zeros(0, dtype=np.intp), *self.places.values()])

    @cached_property
    def reach(self) -> Vector:
        return column_lengths(self.root.T)

    @cached_property
    def log_inflations(self) -> dict[Term, float]:
        """Of the terms that have columns."""
        singles = (column_lengths(self.columns) * self.reach).tolist()
        return {
            term: max(2 * math.log(singles[own[0]]) if len(own) == 1 else self._log_gvif(own), 0.0)
            for term, own in self.places.items()
            if len(own)
        }

    def _log_gvif(self, own: Indices) -> float:
        # A term inflates the rest as much as they inflate it, so the narrower side will do.
        side = min(own, np.setdiff1d(self.every, own), key=len)
        return self.log_inflation_without(side, side[:0]) if len(side) else 0.0

    def log_inflation_without(self, own: Indices, absent: Indices) -> float:
        """The log GVIF of some columns in the model that lacks the `absent` ones."""
        variances = _log_pivots(self.root[np.concatenate([absent, own])].T)[len(absent) :]
        return 2 * float(variances.sum() + _log_pivots(self.columns[:, own]).sum())

    def ties(self, term: Term, apart: frozenset[Term] = frozenset()) -> tuple[str, ...]:
        """The terms with which this one has its largest partial correlations."""
        own = self.places[term]
        products = np.abs(self.root[own] / self.reach[own, None] @ self.root.T).max(axis=0)
        partial = (products / np.where(self.reach > 0, self.reach, np.inf)).tolist()
        strengths = {
            other.label: max(partial[place] for place in places.tolist())
            for other, places in self.places.items()
            if len(places) and other is not term and other not in apart
        }
        ranked = sorted(strengths, key=lambda label: -strengths[label])[:_MOST_TIES]
        return tuple(label for label in ranked if strengths[label] >= strengths[ranked[0]] / 2)


def _log_pivots(matrix: Matrix) -> Vector:
    """Of its R. Hundreds of columns that are far from dependent get it from cross-products."""
    r = None
    if matrix.shape[1] > 200:
        r, failure = lapack.dpotrf((square := matrix.T @ matrix).T)
        if failure or (r.diagonal() ** 2 < 1e-3 * square.diagonal()).any():
            r = None
    pivots: Vector = np.log(np.abs((triangulate(matrix) if r is None else r).diagonal()))
    return pivots


@once
def inflations(model: Model) -> list[Inflation]:
    """Fox and Monette's generalized VIF of each term, over its columns that are not aliased."""
    predictors, found = _Predictors.of(model, centered=False), []
    with steady_blas(model.design.width):
        logs = predictors.log_inflations
    for term, own in predictors.places.items():
        log = logs.get(term, math.nan)
        adjusted = math.exp(log / max(len(own), 1))
        ties = predictors.ties(term) if adjusted >= NOTABLE else ()
        vif = math.inf if log > 709 else math.exp(log)
        found.append(Inflation(term.label, vif, len(own), adjusted, ties))
    return found


def check_collinearity(model: Model) -> Check:
    """A term's own powers and interactions do not count: centring would undo what they inflate."""
    predictors = _Predictors.of(model, centered=True)
    plain = {
        t: math.exp(log / len(predictors.places[t])) for t, log in predictors.log_inflations.items()
    }
    if len(plain) < 2:
        return Check("skipped", Text("checks.collinearity_alone"))
    largest = max(plain.values())
    vif = _described(model, max(plain, key=plain.__getitem__), largest)
    high = {term: value for term, value in plain.items() if value >= HIGH}
    if not high:
        return Check("ok", Text("checks.collinearity_ok", vif=vif), statistic=largest)
    families = _families(model, list(high))
    real = {term: value for term, value in high.items() if len(families[term]) == 1}
    related = sorted(high.keys() - real, key=lambda t: (len(t.variables), -high[t], t.label))
    for term in related[:_MOST_FAMILIES]:
        own = predictors.places[term]
        absent = np.concatenate([p for t, p in predictors.places.items() if t in families[term]])
        absent = np.setdiff1d(absent, own)
        if len(own) + len(absent) < len(predictors.every):
            real[term] = math.exp(predictors.log_inflation_without(own, absent) / len(own))
    real = {term: real[term] for term in high if real.get(term, 0.0) >= HIGH}
    if not real:
        return Check("ok", Text("checks.collinearity_own", vif=vif), statistic=largest)
    # With hardly more rows than columns, unrelated predictors inflate each other by chance.
    others, df = len(predictors.every) - 1, model.estimate.df_resid + 1
    if fdtrc(others, df, (max(real.values()) - 1) * df / others) > ALARM_LEVEL / len(plain):
        return Check("ok", Text("checks.collinearity_few_rows", vif=vif), statistic=largest)
    # Of two terms that repeat each other, the later is the one to drop.
    worst = max(reversed(real), key=lambda term: round(math.log(real[term]), 6))
    labels = tuple(term.label for term in real)
    message = Text(
        "checks.collinearity_found",
        terms=some(labels, 6),
        term=worst.label,
        ties=list(predictors.ties(worst, families[worst])),
        vif=_described(model, worst, real[worst], len(families[worst]) > 1),
        factor=math.sqrt(real[worst]),
    )
    formula = _without(model, worst)
    advice = Text("checks.collinearity_advice", formula=formula)
    return Check(
        "warning",
        message,
        statistic=largest,
        effect=math.sqrt(real[worst]),
        advice=advice,
        remedy=Remedy(formula=formula),
        terms=labels,
    )


COLLINEARITY = Diagnostic("collinearity", check_collinearity)


def _described(model: Model, term: Term, vif: float, is_alone: bool = False) -> Text:
    """A VIF with what makes it differ from the table's. `is_alone`: without its own products."""
    span = model.design.spans[term]
    df, text = int(model.linear.kept[span].sum()), Text("checks.vif_plain", vif=vif)
    if df > 1:
        text = Text("checks.vif_per_column", vif=text, term=term.label, count=df)
    if is_alone:
        text = Text("checks.vif_alone", vif=text)
    if not model.formula.intercept and len(constant_columns(model)):
        text = Text("checks.vif_centered", vif=text)
    return text


def _families(model: Model, terms: list[Term]) -> dict[Term, frozenset[Term]]:
    """For each of these terms, all that share a column of the data with it, itself included."""
    users: dict[str, set[Term]] = {}
    for term in model.formula.terms:
        for name in term.columns:
            users.setdefault(name, set()).add(term)
    return {t: frozenset([t]).union(*(users[name] for name in t.columns)) for t in terms}


def _without(model: Model, term: Term) -> str:
    formula = model.formula
    gone = [other for other in formula.terms if term.codes <= other.codes]
    if formula.has_dot:
        return " - ".join([formula.text, *(other.text for other in gone)])
    return formula.keeping(set(formula.terms) - set(gone)).text
