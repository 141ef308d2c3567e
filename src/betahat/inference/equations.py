"""Linear equations in a model's coefficients, read from text. Nothing is evaluated as Python."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from betahat.design.design import Design
from betahat.errors import OptionError
from betahat.formula.expressions import NUMBER
from betahat.inference.settings import loosely
from betahat.lazy import cached_property
from betahat.messages import Text, some

MAX_LENGTH = 200_000
_MAX_DEPTH = 50
_OPERATORS = "+-*/=,;()\n−"
_NUMBER = re.compile(NUMBER)
_BLANKS = re.compile(r"[^\S\n]*")
_SEPARATORS = (",", ";", "\n", "")

# A multiplier for each coefficient's place, and the constant under `None`.
_Sum = dict[int | None, float]


@dataclass(frozen=True)
class Equation:
    """The sum of the coefficients at these places, each times its weight, is `value`."""

    weights: dict[int, float]
    value: float


@dataclass(frozen=True)
class _Token:
    """`places` are those of a coefficient or of a whole term."""

    text: str
    start: int
    places: tuple[int, ...] = ()
    number: float | None = None


def read_equations(text: str, design: Design, aliased: frozenset[int]) -> list[Equation]:
    """`a = b = 2*c, d + 1 = 0`. A lone sum equals 0, as does each coefficient of a lone term."""
    if len(text) > MAX_LENGTH:
        raise OptionError(Text("inference.too_long", limit=MAX_LENGTH))
    text = unicodedata.normalize("NFC", text)
    equations = list(_Reader(list(_Scanner(text, design, aliased).tokens()), text).equations())
    if not equations:
        raise OptionError(Text("inference.no_hypothesis"))
    return equations


@dataclass(frozen=True, eq=False)
class _Scanner:
    """A name may hold any sign, so the longest printed name at each position comes first."""

    text: str
    design: Design
    aliased: frozenset[int]

    def tokens(self) -> Iterator[_Token]:
        """The last is empty."""
        end = 0
        while (start := self._after_blanks(end)) < len(self.text):
            token = self._token(start)
            end = start + len(token.text)
            yield token
        yield _Token("", start)

    def _token(self, start: int) -> _Token:
        text = self.text
        number = _NUMBER.match(text, start)
        for length in self._lengths:
            name = text[start : start + length]
            is_longer = not number or len(name) > len(number[0])
            if name in self._names and is_longer and self._ends_name(start + len(name)):
                return _Token(name, start, self._names[name])
        if number:
            return _Token(number[0], start, number=float(number[0]))
        if text[start] in _OPERATORS and not text.startswith("(Intercept)", start):
            return _Token("==" if text.startswith("==", start) else text[start], start)
        if text[start] in "<>!≠≤≥":
            raise OptionError(Text("inference.only_equations"))
        name = self._word(start)
        return _Token(name, start, self._find(name))

    def _after_blanks(self, start: int) -> int:
        blanks = _BLANKS.match(self.text, start)
        return blanks.end() if blanks else start

    def _ends_name(self, end: int) -> bool:
        end = self._after_blanks(end)
        return end == len(self.text) or self.text[end] in _OPERATORS.replace("(", "") + "<>!"

    def _word(self, start: int) -> str:
        """Up to the next operator outside brackets and backticks."""
        depth, is_quoted = 0, False
        for end in range(start, len(self.text)):
            letter = self.text[end]
            is_quoted ^= letter == "`"
            if not is_quoted:
                depth += (letter in "([") - (letter in ")]")
                if depth < 0 or (not depth and letter in _OPERATORS + "<>!" and letter != ")"):
                    return self.text[start : max(end, start + 1)].rstrip()
        return self.text[start:].rstrip()

    def _find(self, name: str) -> tuple[int, ...]:
        """A name in backticks, or one typed a little differently from the only one like it."""
        if (bare := name.replace("`", "")) in self._names:
            return self._names[bare]
        if len(close := self._spellings.get(_spelling(name), set())) == 1:
            return next(iter(close))
        raise OptionError(self._unknown(name))

    def _unknown(self, name: str) -> Text:
        from difflib import get_close_matches

        for coding in (coding for columns in self.design.layout for coding in columns.codings):
            reference = f"{coding.variable.label}[{coding.levels[0]}]" if coding.levels else None
            if coding.contrast and reference and _spelling(reference) == _spelling(name):
                return Text("inference.reference_level", name=name)
        if close := get_close_matches(name[:200], self._names, n=1):
            return Text("inference.unknown_coefficient_close", name=name[:200], closest=close[0])
        names = some(self.design.names, 20)
        return Text("inference.unknown_coefficient", name=name[:200], names=names)

    @cached_property
    def _names(self) -> dict[str, tuple[int, ...]]:
        names: dict[str, tuple[int, ...]] = {}
        for term, span in self.design.spans.items():
            if places := tuple(range(span.start, span.stop)):
                names[term.label] = tuple(j for j in places if j not in self.aliased) or places
        return names | {name: (place,) for place, name in enumerate(self.design.names)}

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self._names)), reverse=True)

    @cached_property
    def _spellings(self) -> dict[str, set[tuple[int, ...]]]:
        found: dict[str, set[tuple[int, ...]]] = {}
        for name, places in self._names.items():
            found.setdefault(_spelling(name), set()).add(places)
        return found


def _spelling(name: str) -> str:
    parts = loosely(name).replace("(intercept)", "intercept").replace("[t.", "[").split(":")
    return ":".join(sorted(parts))


class _Reader:
    def __init__(self, tokens: list[_Token], text: str) -> None:
        self.tokens, self.text, self.place = tokens, text, 0

    def equations(self) -> Iterator[Equation]:
        while self.place < len(self.tokens):
            if self._take(*_SEPARATORS) is None:
                yield from self._whole_term() or self._chain()
                if self._take(*_SEPARATORS) is None:
                    raise self._unexpected()

    def _whole_term(self) -> list[Equation]:
        first, *rest = self.tokens[self.place : self.place + 4]
        is_zero = len(rest) == 3 and rest[0].text in ("=", "==") and rest[1].number == 0
        if len(first.places) < 2 or rest[2 * is_zero].text not in _SEPARATORS:
            return []
        self.place += 1 + 2 * is_zero
        return [Equation({place: 1.0}, 0.0) for place in first.places]

    def _chain(self) -> list[Equation]:
        sides = [self._sum(0)]
        while self._take("=", "=="):
            sides.append(self._sum(0))
        equations = []
        for left, right in pairwise(sides if len(sides) > 1 else [*sides, {}]):
            moved = _added(dict(left), right, -1.0)
            if not all(size == 0 or 1e-150 < abs(size) < 1e150 for size in moved.values()):
                raise OptionError(Text("inference.out_of_range"))
            weights = {j: weight for j, weight in moved.items() if j is not None and weight}
            equations.append(Equation(weights, 0.0 - moved.get(None, 0.0)))
        return equations

    def _sum(self, depth: int) -> _Sum:
        total = self._product(depth)
        while sign := self._take("+", "-", "−"):
            total = _added(total, self._product(depth), 1.0 if sign == "+" else -1.0)
        return total

    def _product(self, depth: int) -> _Sum:
        total = self._factor(depth)
        while True:
            # As on paper, `2x` and `2(a + b)` are products.
            before, token = self.tokens[self.place - 1 : self.place + 1]
            is_implied = before.number is not None and (bool(token.places) or token.text == "(")
            if not (sign := "*" if is_implied else self._take("*", "/")):
                return total
            other = self._factor(depth)
            if sign == "*" and total.keys() == {None}:
                total, other = other, total
            if other.keys() != {None}:
                raise OptionError(Text("inference.not_linear"))
            factor = other[None] if sign == "*" else 1 / (other[None] or math.nan)
            total = {j: weight * factor for j, weight in total.items()}

    def _factor(self, depth: int) -> _Sum:
        if depth > _MAX_DEPTH:
            raise self._unexpected()
        if sign := self._take("+", "-", "−"):
            return _added({}, self._factor(depth + 1), 1.0 if sign == "+" else -1.0)
        if self._take("("):
            inner = self._sum(depth + 1)
            if not self._take(")"):
                raise self._unexpected()
            return inner
        token = self.tokens[self.place]
        if len(token.places) > 1:
            raise OptionError(Text("inference.whole_term", name=token.text))
        if token.number is None and not token.places:
            raise self._unexpected()
        self.place += 1
        return {token.places[0]: 1.0} if token.number is None else {None: token.number}

    def _take(self, *operators: str) -> str | None:
        token = self.tokens[self.place]
        if token.places or token.text not in operators:
            return None
        self.place += 1
        return token.text

    def _unexpected(self) -> OptionError:
        token = self.tokens[self.place]
        if not token.text:
            return OptionError(Text("inference.ends_early", text=self.text[-100:]))
        return OptionError(Text("inference.unexpected", found=token.text, position=token.start + 1))


def _added(total: _Sum, other: _Sum, sign: float) -> _Sum:
    for key, weight in other.items():
        before = total.get(key, 0.0)
        after = before + sign * weight
        # 0.1 + 0.2 - 0.3 is meant to be 0.
        total[key] = 0.0 if abs(after) < 1e-15 * abs(before) else after
    return total
