"""The one place where a number is rounded for display."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

Style = Literal["summary", "apa", "spss"]
STYLES: tuple[Style, ...] = get_args(Style)
Kind = Literal[
    "estimate",
    "margin",
    "statistic",
    "ratio",
    "p_value",
    "p_clause",
    "threshold",
    "count",
    "whole",
    "percent",
]

MISSING = "-"
_SCIENTIFIC_BELOW = 1e-4
_SCIENTIFIC_FROM = 1e9
# Decimal places of an estimate, and the significant digits that a small one keeps.
_ESTIMATE_DIGITS = {"summary": (4, 3), "apa": (2, 2), "spss": (3, 2)}
_MOST_PLACES = 6
_STATISTIC_PLACES = {"summary": 3, "apa": 2, "spss": 3}


@dataclass(frozen=True, slots=True)
class Number:
    """A value at full precision, with the kind of quantity that decides its rounding."""

    value: float | None
    kind: Kind
    _: KW_ONLY
    stars: int = 0
    parenthesized: bool = False
    places: int | None = None
    """Those of its column, in the styles that give a column one number of decimals."""
    step: float = 0.0
    """A difference that its digits must show, as those of an odds ratio of 1.00002 must."""

    @property
    def exists(self) -> bool:
        return self.value is not None and not math.isnan(self.value)

    def __str__(self) -> str:
        return format_number(self)


def estimate(value: float | None) -> Number:
    """A quantity in the data's units, which may be of any size."""
    return Number(value, "estimate")


def margin(value: float | None) -> Number:
    """A standard error or an interval's end, which the printed summary gives one place fewer."""
    return Number(value, "margin")


def ratio_cells(times: float, low: float = math.nan, high: float = math.nan) -> list[Number]:
    """A ratio of odds or of means and its interval's ends, with digits that tell them apart."""
    step = abs(times - 1) / 10 if math.isnan(high - low) else (high - low) / 4
    step = step if abs(times - 1) < 0.1 and math.isfinite(step) else 0.0
    return [
        Number(times, "estimate", step=step),
        *(Number(x, "margin", step=step) for x in (low, high)),
    ]


def statistic(value: float | None) -> Number:
    """A quantity without units, such as t, F, AIC or VIF."""
    return Number(value, "statistic")


def ratio(value: float | None) -> Number:
    """R², a correlation or the like, which APA and SPSS write without the leading zero."""
    return Number(value, "ratio")


def p_value(value: float | None) -> Number:
    return Number(value, "p_value")


def p_clause(value: float | None) -> Number:
    """A p-value as a sentence states it: `p = .032` or `p < .001`."""
    return Number(value, "p_clause")


def count(value: float | None) -> Number:
    return Number(value, "count")


def whole(value: float | None) -> Number:
    """Degrees of freedom, a step or a row's number: no separator of thousands."""
    return Number(value, "whole")


def percent(fraction: float | None) -> Number:
    return Number(fraction, "percent")


def format_number(number: Number, style: Style = "summary", digits: int | None = None) -> str:
    """The number without its stars and parentheses."""
    value = number.value
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return str(float(value))
    match number.kind:
        case "estimate" | "margin" | "statistic" | "ratio" if number.places is not None:
            shown = _fixed(value, number.places)
        case "estimate" | "margin":
            shown = _estimate(value, number.kind, style, digits)
        case "statistic" | "ratio":
            shown = _fixed(value, _STATISTIC_PLACES[style] if digits is None else digits)
        case "p_value":
            return _p_value(value, style)
        case "p_clause":
            shown = "<0.001" if style == "summary" and value < 0.001 else _p_value(value, style)
            return f"p {shown[0]} {shown[1:].lstrip()}" if shown[0] in "<>" else f"p = {shown}"
        case "threshold":
            return f"p < {value if style == 'summary' else _without_leading_zero(str(value))}"
        case "count":
            return f"{value:,.0f}"
        case "whole":
            return f"{value:.0f}" if value == round(value) else f"{value:.2f}"
        case "percent":
            return _percent(100 * value)
    if 0 < number.step < 10.0 ** -len(shown.partition(".")[2]):
        # Beside a coefficient with an exponent, the ratio keeps a digit more.
        places = is_tiny(number.step) - math.floor(math.log10(number.step))
        shown = _fixed(value, min(places, 15))
    if style == "spss" or (style == "apa" and number.kind == "ratio"):
        return _without_leading_zero(shown)
    return shown


def shared_places(sizes: Sequence[float], style: Style, digits: int | None) -> int:
    """The decimals at which none of these sizes reads as zero."""
    places = _ESTIMATE_DIGITS[style][0] if digits is None else digits
    least = min(filter(None, sizes), default=1.0)
    return max(places, -math.floor(math.log10(least)))


def is_tiny(size: float) -> bool:
    """Whether only an exponent can show it."""
    return 0 < size < 10.0**-_MOST_PLACES


def _estimate(value: float, kind: Kind, style: Style, digits: int | None) -> str:
    places, significant = _ESTIMATE_DIGITS[style]
    places -= (kind, style) == ("margin", "summary")
    size = abs(value)
    if digits is not None:
        # The user's places hold for every number that they would not turn into zero.
        if size == 0 or size >= 10.0**-digits:
            return _fixed(value, digits)
        places, significant = digits, 2
    if size == 0:
        return _fixed(value, places)
    if size < _SCIENTIFIC_BELOW:
        return f"{value:.{max(places - 2, 2)}e}"
    magnitude = math.floor(math.log10(size))
    return _fixed(value, max(places, significant - 1 - magnitude))


def _fixed(value: float, places: int) -> str:
    if abs(value) >= _SCIENTIFIC_FROM:
        return f"{value:.{max(places - 1, 3)}e}"
    return f"{value:z.{places}f}"


def _p_value(p: float, style: Style) -> str:
    if p < 0.001:
        if style == "summary":
            return f"{p:.1e}" if p > 1e-300 else "<1e-300"
        return "< .001" if style == "apa" else "<.001"
    if style == "apa" and p >= 0.9995:
        return "> .999"
    # 0.0497 must not read as 0.050, which stands on the other side of the usual threshold.
    places = 3
    while places < 6 and any(p < limit <= round(p, places) for limit in (0.01, 0.05)):
        if style != "summary":
            return f"<{' ' * (style == 'apa')}{_without_leading_zero(f'{p:.3f}')}"
        places += 1
    shown = f"{p:.{places}f}"
    return shown if style == "summary" else _without_leading_zero(shown)


def _percent(value: float) -> str:
    size = abs(value)
    if size >= _SCIENTIFIC_FROM or 0 < size < _SCIENTIFIC_BELOW:
        return f"{value:.1e}%"
    # Nearly none must not read as none, nor nearly all as all.
    gap = min(size, abs(100 - size))
    places = 1 - math.floor(math.log10(gap)) if _SCIENTIFIC_BELOW <= gap < 0.1 else 1
    return f"{value:z,.{places}f}%"


def _without_leading_zero(shown: str) -> str:
    return shown.replace("0.", ".", 1) if shown.startswith(("0.", "-0.")) else shown
