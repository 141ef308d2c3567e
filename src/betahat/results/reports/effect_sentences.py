"""What each term's coefficients mean, in the user's units.

A coefficient is read out only where it stands for a plain comparison. The others, such as the
columns of a spline, get one joint test.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.columns import Coding, TermColumns
from betahat.formula import Term, Variable
from betahat.formula.functions import BASES, CALENDAR, function_of
from betahat.inference.estimates import coefficients, standardized_columns, wald
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.numerics.arrays import Matrix
from betahat.results.reports.coefficient_sentences import (
    CoefficientSentences,
    function_name,
    in_units,
    two_valued,
    within,
)
from betahat.results.reports.labels import Labels
from betahat.results.reports.phrases import f_clause, listed
from betahat.tables import Words, estimate, p_clause, ratio

_MOST_TERMS = 30
_MOST_LEVELS = 6
# A joint test costs the cube of its number of coefficients.
_MOST_TESTED = 500


@overridable("reports")
def effect_sentences(model: Model, labels: Labels, order: Sequence[Term] = ()) -> Iterator[Text]:
    """`order` has the terms to tell, where that is not all of them in the formula's order."""
    reader = _TermSentences(model, labels)
    of_term = {columns.term: columns for columns in model.design.layout if columns.width}
    layout = [of_term[term] for term in order or of_term if term in of_term]
    if not model.formula.terms:
        mean = estimate(float(model.estimate.link.mean(coefficients(model).estimate)[0]))
        yield Text(
            "narrative.mean", response=reader.response, mean=mean, evidence=reader.evidence(0)
        )
    for columns in layout[:_MOST_TERMS]:
        yield from reader.term(columns)
    if len(layout) > _MOST_TERMS:
        yield Text("narrative.more_terms", count=len(layout) - _MOST_TERMS)
    if reader.unbounded:
        yield Text("narrative.unbounded", names=listed(reader.unbounded))
    if reader.inseparable:
        yield Text("narrative.inseparable", names=listed(reader.inseparable))


class _TermSentences(CoefficientSentences):
    def __init__(self, model: Model, labels: Labels) -> None:
        super().__init__(model, labels)
        self.standardized = standardized_columns(model)
        # What the terms add up to.
        self.linear: Words = self.event
        if not self.link.is_identity:
            self.linear = Text("narrative.on_link", link=self.link.name, name=self.event)
        self.inseparable: list[Words] = []
        self.unbounded: list[Words] = []
        variables = [
            v
            for v in model.formula.variables
            if function_name(v.expression) not in (*CALENDAR, "harmonics")
        ]
        self.behind = model.design.recipe.ties.behind
        uses = Counter(name for variable in variables for name in self.behind(variable))
        # One of these cannot vary while the others stay equal: x beside I(x**2), or a spline.
        self.entangled = {
            variable
            for variable in variables
            if function_name(variable.expression) in BASES
            or any(uses[name] > 1 for name in self.behind(variable))
        }
        self.tested: set[int] = set()

    def term(self, columns: TermColumns) -> Iterator[Text]:
        if columns.start in self.tested:
            return
        variables = columns.term.variables
        if len(variables) == 1 and variables[0] in self.entangled:
            yield from self._curve(variables[0])
            return
        places = self._estimable(range(columns.start, columns.start + columns.width))
        if not places:
            return
        where = self._where(columns)
        sentences = []
        if where is not None:
            sentences = list(self._read(columns, places, where))
        yield from sentences
        if not sentences:
            name = self.labels.term(columns.term)
            if len(places) == 1:
                yield Text("narrative.coefficient", term=name, evidence=self.evidence(places[0]))
            else:
                yield Text("narrative.joint", term=name, count=len(places), test=self._test(places))

    def _read(
        self, columns: TermColumns, places: Sequence[int], where: list[Words]
    ) -> Iterator[Text]:
        codings = columns.codings
        numerics = [coding.variable for coding in codings if coding.levels is None]
        by_contrast = all(coding.contrast for coding in codings if coding.levels is not None)
        if len(codings) > 2 or self.entangled.intersection(columns.term.variables):
            return
        if len(codings) == 1 and numerics:
            yield from self._number(places[0], numerics[0], where)
        elif len(codings) == 1 and not by_contrast:
            yield Text("narrative.baselines", factor=self.labels.variable(codings[0].variable))
        elif len(codings) == 1:
            yield from self._factor(codings[0], places, where)
        elif len(places) > _MOST_LEVELS:
            return
        elif by_contrast:
            yield from (self._interaction(place, where) for place in places)
        elif numerics:
            for place in places:
                parts = self.design.coefficients[place].parts
                level = next(self.labels.level(s, i) for s, i in parts if s.levels is not None)
                yield self._slope(place, numerics[0], [level, *where])

    def _number(self, place: int, variable: Variable, where: list[Words]) -> Iterator[Text]:
        """A thesis states the sign with β and p. The size in the data's units follows."""
        beta, p = self.standardized.get("beta"), self.found.p_value[place]
        is_plain = not where and variable.code not in two_valued(self.model)
        if is_plain and beta is not None and not math.isnan(beta[place] + p):
            is_significant = p < 1 - self.model.options.level
            sign = ("negative", "positive")[int(beta[place] > 0)] if is_significant else "none"
            values = {"predictor": self.labels.variable(variable), "response": self.response}
            numbers = {
                "beta": ratio(beta[place]),
                "p": p_clause(p),
                "evidence": self.evidence(place),
            }
            yield Text(f"narrative.effect_{sign}", **values, **numbers)
            if not is_significant:
                return
        yield self._slope(place, variable, where)

    def _factor(self, coding: Coding, places: Sequence[int], where: list[Words]) -> Iterator[Text]:
        if len(places) > _MOST_LEVELS:
            factor = self.labels.variable(coding.variable)
            levels = Text("narrative.levels", factor=factor, count=coding.width + 1)
            yield Text(
                "narrative.many_levels", levels=within(levels, where), test=self._test(places)
            )
            ranked = sorted(places, key=lambda place: self.found.estimate[place])
            places = [ranked[-1], ranked[0]]
        for place in places:
            ((_, index),) = self.design.coefficients[place].parts
            yield self._comparison(self._contrast(coding, index), place, where)

    def _interaction(self, place: int, where: list[Words]) -> Text:
        """A difference of slopes or of differences, on the scale on which the model is linear."""
        parts = self.design.coefficients[place].parts
        (first, index), (second, other) = sorted(parts, key=lambda part: part[0].levels is not None)
        if first.levels is None:
            name = self.labels.variable(first.variable)
            predictor = in_units(first.variable, name)
            if first.variable.code in self.design.learned.scales:
                predictor = Text("narrative.standardized", name=name)
            subject = Text("narrative.slope", response=self.linear, predictor=predictor)
        else:
            pair = {
                "level": self.labels.level(first, index),
                "reference": self.labels.reference(first),
            }
            subject = Text("narrative.gap", response=self.linear, **pair)
        step = self._contrast(second, other) if second.levels else self._step(second.variable)
        return self._comparison(step, place, where, subject)

    def _curve(self, variable: Variable) -> Iterator[Text]:
        names = self.behind(variable)
        together = [
            columns
            for columns in self.design.layout
            if len(columns.codings) == 1
            and columns.term.variables[0] in self.entangled
            and {*names} & {*self.behind(*columns.term.variables)}
        ]
        self.tested.update(columns.start for columns in together)
        places = self._estimable([c.start + i for c in together for i in range(c.width)])
        if not places:
            return
        values = {
            "predictor": [self.labels.of(name) for name in names],
            "terms": listed([self.labels.term(columns.term) for columns in together]),
        }
        # With an interaction, these coefficients describe the curve at one point of it only.
        if any(self._containing(columns) for columns in together):
            yield Text("narrative.varying_curve", **values)
        else:
            yield Text("narrative.curve", test=self._test(places), **values)

    def _containing(self, columns: TermColumns) -> list[TermColumns]:
        return [other for other in self.design.layout if columns.term.is_margin_of(other.term)]

    def _where(self, columns: TermColumns) -> list[Words] | None:
        """The values at which higher interactions vanish, or `None` if there are no plain ones."""
        conditions: dict[str, Words] = {}
        for other in self._containing(columns):
            for coding in other.codings:
                variable = coding.variable
                if variable.code in columns.term.codes:
                    continue
                if function_name(variable.expression) in BASES or (
                    coding.levels and not coding.contrast
                ):
                    return None
                conditions[variable.code] = (
                    self.labels.reference(coding) if coding.levels else self._zero(variable)
                )
        return list(conditions.values())

    def _zero(self, variable: Variable) -> Words:
        if variable.code in self.design.learned.scales:
            return Text("narrative.at_mean", name=self.labels.variable(variable))
        if function_of(variable.expression).rescales:
            inner = self.labels.expression(variable.expression.operands[0])
            return Text("narrative.at_mean", name=inner)
        zero = "1970-01-01" if self._kind(variable.expression) is Kind.DATE else "0"
        return f"{self.labels.variable(variable)} = {zero}"

    def _unit_rows(self, places: Sequence[int]) -> Matrix:
        rows = np.zeros((len(places), self.design.width))
        rows[range(len(places)), places] = 1
        return rows

    def _estimable(self, places: Sequence[int]) -> list[int]:
        """Leave out, and remember, the coefficients whose value depends on which alias was kept."""
        if self.model.linear.kept.all():
            return list(places)
        estimable = self.model.linear.estimable(self._unit_rows(places))
        for place in np.compress(~estimable, places):
            lost = self.unbounded if self.model.estimate.unbounded[place] else self.inseparable
            lost.append(self.labels.coefficient(self.design.coefficients[place]))
        return [place for place, known in zip(places, estimable, strict=True) if known]

    def _columns(self, place: int) -> set[str]:
        parts = self.design.coefficients[place].parts
        return {name for coding, _ in parts for name in coding.variable.expression.columns}

    def _test(self, places: Sequence[int]) -> Text:
        """Not where the same predictors have an unbounded coefficient, which `places` lack."""
        own = {name for j in places for name in self._columns(j)}
        unbounded = np.flatnonzero(self.model.estimate.unbounded).tolist()
        if len(places) > _MOST_TESTED or any(own & self._columns(j) for j in unbounded):
            return Text("narrative.untested")
        return f_clause(wald(self.model, self._unit_rows(places))) or Text("narrative.untested")
