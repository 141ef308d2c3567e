"""Likelihood-ratio tests of the terms, as R's `car::Anova`. Robust errors keep Wald's tests."""

import math
from functools import cache

import numpy as np

from betahat import progress
from betahat.design.columns import TermColumns
from betahat.estimators.glm import Generalized
from betahat.estimators.glm.estimate import estimate_of
from betahat.estimators.glm.firth import penalized_gain
from betahat.estimators.glm.statistics import likelihood_sums
from betahat.estimators.glm.submodels import deviance_of_columns, deviance_under, likelihood_of
from betahat.inference.anova import TermRow, TermSpaces, anova, anova_reading, anova_type, term_row
from betahat.inference.estimates import FTest
from betahat.messages import Text
from betahat.model.model import Model


def _by_likelihood(model: Model, type: int) -> bool:
    estimate, terms = estimate_of(model), model.formula.terms
    is_nested = any(len(term.variables) > 1 for term in terms)
    if estimate.is_firth:
        return type != 1 and not is_nested
    if model.covariance.kind != "classical" or estimate.is_perfect:
        return False
    return not (type == 3 and is_nested and estimate.separated)


@anova_reading.override(Generalized)
def _reading(model: Model, type: int) -> tuple[Text, list[Text]]:
    title, sentences = anova_reading.default(model, type)
    return Text("glm.anova", type="I" * type) if _by_likelihood(model, type) else title, sentences


@anova.override(Generalized)
def _anova(model: Model, type: int | str = 2) -> list[TermRow]:
    number, estimate, layout = anova_type(type), estimate_of(model), model.design.layout
    if not _by_likelihood(model, number):
        return anova.default(model, type)
    has_interactions = any(len(columns.codings) > 1 for columns in layout)
    whole = likelihood_of(model)

    @cache
    def without(*terms: TermColumns) -> tuple[float, int]:
        if not terms:
            return likelihood_sums(model)[0], estimate.rank
        chosen = np.ones(model.design.width, dtype=bool)
        for columns in terms:
            chosen[columns.span] = False
        return deviance_of_columns(model, whole, chosen)

    def tested(place: int, columns: TermColumns) -> tuple[float, int]:
        if estimate.is_firth:
            own = np.zeros(model.design.width, dtype=bool)
            own[columns.span] = estimate.kept[columns.span]
            return penalized_gain(model, whole, own), int(own.sum())
        if number == 3 and has_interactions and columns.width:
            basis, _ = TermSpaces(model).marginal(columns)
            return deviance_under(model, whole, basis) - without()[0], len(basis)
        higher = [other for other in layout if columns.term.is_margin_of(other.term)]
        absent = layout[place + 1 :] if number == 1 else higher
        (small, fewer), (large, more) = without(columns, *absent), without(*absent)
        return small - large, more - fewer

    rows = []
    for place, columns in enumerate(layout):
        progress.report(Text("inference.testing_terms"), place / len(layout))
        gain, df = tested(place, columns)
        value = max(gain, 0.0) / estimate.dispersion / df if df else math.nan
        rows.append(term_row(columns.term.label, FTest(value, df, math.inf)))
    return rows
