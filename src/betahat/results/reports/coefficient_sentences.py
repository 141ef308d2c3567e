"""One coefficient as a comparison in the user's units, with its interval and test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.blocks import Kind
from betahat.design.columns import Coding
from betahat.formula import Call, Expression, Name, Variable
from betahat.formula.functions import ELEMENTWISE, function_of
from betahat.inference.estimates import coefficients
from betahat.inference.scenarios import Scenarios
from betahat.messages import Text
from betahat.model.model import Model, once
from betahat.model.predictor import ranges
from betahat.model.scale import ResponseScale, response_scale
from betahat.numerics.arrays import Vector
from betahat.results.reports.labels import Labels
from betahat.results.reports.outcome import ratio_of
from betahat.results.reports.phrases import listed
from betahat.results.reports.summary import Format, level_percent
from betahat.tables import Number, Symbol, Words, estimate, margin, p_clause, percent
from betahat.tables.numbers import ratio_cells

_LOGS = [function for function in ELEMENTWISE if function.startswith("log")]


@dataclass(frozen=True)
class _Increment:
    """A difference in a predictor, and the multiple of the coefficient that goes with it."""

    words: Text
    size: float = 1.0


class CoefficientSentences:
    def __init__(self, model: Model, labels: Labels) -> None:
        self.model, self.labels = model, labels
        self.design, self.found = model.design, coefficients(model)
        self.response = labels.variable(model.formula.response)
        self.link = model.estimate.link
        self.event = in_units(model.formula.response, labels.event(model))

    def _slope(self, place: int, variable: Variable, where: list[Words]) -> Text:
        reach = np.fmax(abs(self.found.estimate[place]), self.found.std_error[place])
        is_sized = self.link.has_ratios or self.link.is_identity
        return self._comparison(self._step(variable, reach if is_sized else 1), place, where)

    def _contrast(self, coding: Coding, index: int) -> _Increment:
        level = self.labels.level(coding, index)
        return _Increment(
            Text("narrative.against", level=level, reference=self.labels.reference(coding))
        )

    def _step(self, variable: Variable, reach: float = 1) -> _Increment:
        """`reach` is how much one unit changes."""
        expression, name = variable.expression, self.labels.variable(variable)
        function, rescales = function_name(expression), function_of(expression).rescales
        if (scales := self.design.learned.scales.get(variable.code)) is not None:
            return _Increment(Text("narrative.per_known_sd", name=name, sd=estimate(scales[0][1])))
        if ends := two_valued(self.model).get(variable.code):
            reference, level = (self.labels.equation(variable, f"{end:g}") for end in ends)
            words = Text("narrative.against", level=level, reference=reference)
            return _Increment(words, ends[1] - ends[0])
        if rescales or function in _LOGS:
            expression = expression.operands[0]
            name = self.labels.expression(expression)
        if function in _LOGS:
            name = f"({name} + 1)" if function == "log1p" else name
            return _Increment(
                Text("narrative.per_tenth", name=name), math.log(1.1) / _log_of_base(function)
            )
        if rescales == "standardized":
            return _Increment(Text("narrative.per_sd", name=name))
        kind = self._kind(expression)
        # One unit of an income changes too little to read. No step exceeds the column's range.
        if kind is Kind.NUMBER and 0 < reach < 1e-3:
            known = ranges(self.model)[expression.columns[0]]
            if (most := min(0.1 / reach, known.high - known.low)) >= 10:
                size = 10 ** int(math.log10(most))
                return _Increment(Text("narrative.per_units", name=name, size=size), size)
        key = "narrative.per_day" if kind is Kind.DATE else "narrative.per_unit"
        return _Increment(Text(key, name=name))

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
            return self._through_link(within(step.words, where), place, values)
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
        parts = {"step": within(step.words, where), "subject": subject, "evidence": evidence}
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
                ends = dict(
                    zip(("ratio", "low", "high"), ratio_cells(times, low, high), strict=True)
                )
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


def in_units(variable: Variable, name: str) -> Words:
    """Labels leave out `scale`, but a difference or a slope is then in standard deviations."""
    is_scaled = function_of(variable.expression).rescales == "standardized"
    return Text("narrative.standardized", name=name) if is_scaled else name


def within(words: Text, where: list[Words]) -> Text:
    return Text("narrative.where", words=words, where=listed(where)) if where else words


def _log_of_base(function: str) -> float:
    return math.log(ResponseScale("", function).invert(np.ones(1))[0])


@once
def two_valued(model: Model) -> dict[str, tuple[float, float]]:
    """The numeric columns that take two values, as 0 and 1 for no and yes, by their codes."""
    scenarios, found = Scenarios(model), {}
    for variable in model.design.recipe.numerics if model.rows else ():
        name = variable.expression.columns[0]
        is_number = model.design.recipe.columns[name].kind is not Kind.DATE
        is_factor = scenarios.providers.get(name, name) != name
        is_column = isinstance(variable.expression, Name) and not is_factor
        if is_number and is_column and scenarios.is_two_valued(name):
            ends, _ = scenarios.summary(name)
            found[variable.code] = ends.low, ends.high
    return found


def function_name(expression: Expression) -> str | None:
    return expression.function if isinstance(expression, Call) else None
