"""What each term's coefficients mean, in the user's units.

A coefficient is read out only where it stands for a plain comparison. The others, such as the
columns of a spline, get one joint test.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.columns import Coding, TermColumns
from betahat.formula import Call, Expression, Name, Term, Variable
from betahat.formula.functions import BASES, CALENDAR, ELEMENTWISE
from betahat.inference.estimates import coefficients, standardized_columns, wald
from betahat.inference.scenarios import Scenarios
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model, once
from betahat.model.scale import ResponseScale, response_scale
from betahat.numerics.arrays import Matrix, Vector
from betahat.results.reports.labels import Labels
from betahat.results.reports.outcome import event_of, ratio_of
from betahat.results.reports.phrases import f_clause, listed
from betahat.results.reports.summary import Format, level_percent
from betahat.tables import Number, Symbol, Words, estimate, margin, p_clause, percent, ratio

_LOGS = [function for function in ELEMENTWISE if function.startswith("log")]
_MOST_TERMS = 30
_MOST_LEVELS = 6
# A joint test costs the cube of its number of coefficients.
_MOST_TESTED = 500


@dataclass(frozen=True)
class _Increment:
    """A difference in a predictor, and the multiple of the coefficient that goes with it."""

    words: Text
    size: float = 1.0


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


class _TermSentences:
    def __init__(self, model: Model, labels: Labels) -> None:
        self.model, self.labels = model, labels
        self.design, self.found = model.design, coefficients(model)
        self.response = labels.variable(model.formula.response)
        self.standardized = standardized_columns(model)
        self.link, self.event = model.estimate.link, event_of(model, self.response)
        # What the terms add up to.
        self.linear: Words = self.event
        if not self.link.is_identity:
            self.linear = Text("narrative.on_link", link=self.link.name, name=self.event)
        self.inseparable: list[Words] = []
        self.unbounded: list[Words] = []
        variables = [
            v
            for v in model.formula.variables
            if _function(v.expression) not in (*CALENDAR, "harmonics")
        ]
        uses = Counter(name for variable in variables for name in variable.expression.columns)
        # One of these cannot vary while the others stay equal: x beside I(x**2), or a spline.
        self.entangled = {
            variable
            for variable in variables
            if _function(variable.expression) in BASES
            or any(uses[name] > 1 for name in variable.expression.columns)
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
        is_plain = not where and variable.code not in _two_valued(self.model)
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

    def _slope(self, place: int, variable: Variable, where: list[Words]) -> Text:
        step, name = self._step(variable), self.labels.variable(variable)
        reach = np.fmax(abs(self.found.estimate[place]), self.found.std_error[place])
        is_column = self._kind(variable.expression) is Kind.NUMBER
        is_per_unit = is_column and not self.design.learned.scales and step.size == 1
        # The ratio for one unit of an income would read 1.000.
        if self.link.has_ratios and is_per_unit and 0 < reach < 1e-3:
            size = 10 ** math.ceil(math.log10(0.01 / reach))
            step = _Increment(Text("narrative.per_units", name=name, size=size), size)
        return self._comparison(step, place, where)

    def _factor(self, coding: Coding, places: Sequence[int], where: list[Words]) -> Iterator[Text]:
        if len(places) > _MOST_LEVELS:
            factor = self.labels.variable(coding.variable)
            levels = Text("narrative.levels", factor=factor, count=coding.width + 1)
            yield Text("narrative.many_levels", levels=_at(levels, where), test=self._test(places))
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
            predictor: Words = self.labels.variable(first.variable)
            is_scaled = _function(first.variable.expression) == "scale"
            if is_scaled or first.variable.code in self.design.learned.scales:
                predictor = Text("narrative.standardized", name=predictor)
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
        names = set(variable.expression.columns)
        together = [
            columns
            for columns in self.design.layout
            if len(columns.codings) == 1
            and columns.term.variables[0] in self.entangled
            and names.intersection(columns.term.columns)
        ]
        self.tested.update(columns.start for columns in together)
        places = self._estimable([c.start + i for c in together for i in range(c.width)])
        if not places:
            return
        values = {
            "predictor": [self.labels.of(name) for name in variable.expression.columns],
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
                if _function(variable.expression) in BASES or (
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
        if _function(variable.expression) in ("center", "scale"):
            inner = self.labels.expression(variable.expression.operands[0])
            return Text("narrative.at_mean", name=inner)
        zero = "1970-01-01" if self._kind(variable.expression) is Kind.DATE else "0"
        return f"{self.labels.variable(variable)} = {zero}"

    def _contrast(self, coding: Coding, index: int) -> _Increment:
        level = self.labels.level(coding, index)
        return _Increment(
            Text("narrative.against", level=level, reference=self.labels.reference(coding))
        )

    def _step(self, variable: Variable) -> _Increment:
        expression, name = variable.expression, self.labels.variable(variable)
        function = _function(expression)
        if (scales := self.design.learned.scales.get(variable.code)) is not None:
            return _Increment(Text("narrative.per_known_sd", name=name, sd=estimate(scales[0][1])))
        if ends := _two_valued(self.model).get(variable.code):
            reference, level = (f"{name} = {end:g}" for end in ends)
            words = Text("narrative.against", level=level, reference=reference)
            return _Increment(words, ends[1] - ends[0])
        if function in ("center", "scale", *_LOGS):
            expression = expression.operands[0]
            name = self.labels.expression(expression)
        if function in _LOGS:
            name = f"({name} + 1)" if function == "log1p" else name
            return _Increment(
                Text("narrative.per_tenth", name=name), math.log(1.1) / _log_of_base(function)
            )
        if function == "scale":
            return _Increment(Text("narrative.per_sd", name=name))
        is_date = self._kind(expression) is Kind.DATE
        return _Increment(Text("narrative.per_day" if is_date else "narrative.per_unit", name=name))

    def _kind(self, expression: Expression) -> Kind | None:
        is_column = isinstance(expression, Name)
        return self.design.recipe.columns[expression.columns[0]].kind if is_column else None

    def _comparison(
        self, step: _Increment, place: int, where: list[Words], subject: Text | None = None
    ) -> Text:
        found, scale = self.found, response_scale(self.model.formula)
        values = step.size * np.array(
            [found.estimate[place], found.conf_low[place], found.conf_high[place]]
        )
        shown: Format = estimate
        if subject is None and not self.link.is_identity:
            return self._through_link(_at(step.words, where), place, values)
        if subject is None and scale and scale.function in _LOGS:
            name = self.labels.of(scale.column)
            name = f"({name} + {scale.added:g})" if scale.added else name
            subject, shown = Text("narrative.geometric_mean", name=name), percent
            with np.errstate(over="ignore"):
                values = np.expm1(values * _log_of_base(scale.function))
        elif subject is None:
            is_event = self._kind(self.model.formula.response.expression) is Kind.BOOLEAN
            is_event |= self.model.estimate.mean_is(self.design) == "probability"
            key = "narrative.probability" if is_event else "narrative.average"
            subject = Text(key, name=self.event)
        difference, low, high = values.tolist()
        converted = [] if shown is estimate and step.size == 1 else [*map(shown, values.tolist())]
        evidence = self.evidence(place, converted)
        parts = {"step": _at(step.words, where), "subject": subject, "evidence": evidence}
        if low <= 0 <= high:
            return Text("narrative.unclear", **parts)
        key = "narrative.higher" if difference > 0 else "narrative.lower"
        return Text(key, amount=shown(abs(difference)), **parts)

    def _through_link(self, step: Text, place: int, values: Vector) -> Text:
        """A ratio where the link has one. Any other link tells only the direction."""
        kind, p = ratio_of(self.model), self.found.p_value[place]
        key = {"mean": "average"}.get(kind, kind)
        parts: dict[str, Any] = {"step": step, "subject": Text(f"narrative.{key}", name=self.event)}
        parts["evidence"] = self.evidence(place)
        if self.link.has_ratios:
            with np.errstate(over="ignore"):
                times, low, high = np.exp(values).tolist()
            # Ratios near 1 differ only in their later digits, so they are told in percent.
            is_near = 0.9 < times < 1.1
            parts["amount"] = percent(abs(times - 1)) if is_near else estimate(times)
            if not math.isnan(p):
                ends = {"ratio": estimate(times), "low": margin(low), "high": margin(high)}
                parts["evidence"] = Text(
                    "narrative.ratio_evidence",
                    name=Text(f"narrative.ratio_of_{kind}"),
                    level=level_percent(self.model),
                    p=p_clause(p),
                    **ends,
                )
        if values[1] <= 0 <= values[2]:
            return Text("narrative.unclear", **parts)
        direction = "higher" if values[0] * self.link.slope(np.ones(1))[0] > 0 else "lower"
        if not self.link.has_ratios:
            return Text(f"narrative.just_{direction}", **parts)
        parts["count"] = 2 if kind == "odds" else 1
        return Text(f"narrative.share_{direction}" if is_near else "narrative.times", **parts)

    def evidence(self, place: int, converted: Sequence[Number] = ()) -> Text:
        """A coefficient with its interval and test, or the same three numbers in other units."""
        found = self.found
        b = estimate(found.estimate[place])
        if math.isnan(found.p_value[place]):
            return Text("narrative.no_interval", B=Symbol("B"), estimate=b)
        b, low, high = converted or (
            b,
            margin(found.conf_low[place]),
            margin(found.conf_high[place]),
        )
        values = {"estimate": b, "low": low, "high": high, "p": p_clause(found.p_value[place])}
        key = "narrative.difference_evidence" if converted else "narrative.evidence"
        return Text(key, B=Symbol("B"), level=level_percent(self.model), **values)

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

    def _test(self, places: Sequence[int]) -> Text:
        if len(places) > _MOST_TESTED:
            return Text("narrative.untested")
        return f_clause(wald(self.model, self._unit_rows(places))) or Text("narrative.untested")


def _at(words: Text, where: list[Words]) -> Text:
    return Text("narrative.where", words=words, where=listed(where)) if where else words


def _log_of_base(function: str) -> float:
    return math.log(ResponseScale("", function).invert(np.ones(1))[0])


@once
def _two_valued(model: Model) -> dict[str, tuple[float, float]]:
    """The numeric columns that take two values, as 0 and 1 for no and yes, by their codes."""
    scenarios, found = Scenarios(model), {}
    for variable in model.design.recipe.numerics if model.rows else ():
        name = variable.expression.columns[0]
        is_number = model.design.recipe.columns[name].kind is not Kind.DATE
        is_column = isinstance(variable.expression, Name) and scenarios.providers.get(name) == name
        if is_number and is_column and scenarios.is_two_valued(name):
            ends, _ = scenarios.summary(name)
            found[variable.code] = ends.low, ends.high
    return found


def _function(expression: Expression) -> str | None:
    return expression.function if isinstance(expression, Call) else None
