"""What a family's response may hold, and how two levels become 0 and 1."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Cells, Codes, Kind
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.kinds import column_of
from betahat.design.levels import as_codes, in_order, label, level_numbers, occurring
from betahat.design.screening import Tally
from betahat.errors import DataError, Note, OptionError
from betahat.messages import Text, some
from betahat.numerics.arrays import Mask, Vector
from betahat.passes.rows import Rows

_LEVELS_SHOWN = 10
# Weights that are not whole, and average this much, can only project a sample on a population.
_POPULATION_WEIGHT = 10
# A rounded rate times its exposure is this near to a whole number, as a tenth of all numbers are.
_ROUNDED_COUNT = 0.05
# Beside a response within this factor of 1, the means beyond `Family.held` are as 0 or infinity.
_LARGEST = 1e120
_YES = {"yes", "y", "true", "t", "positive", "pos", "present", "success", "case", "event", "o"}
_YES |= {"예", "네", "참", "유", "있음", "있다", "양성", "성공", "합격", "사망", "그렇다"}
_NO = {"no", "n", "false", "f", "none", "negative", "neg", "absent", "failure", "control"}
_NO |= {"아니오", "아니요", "거짓", "무", "없음", "없다", "음성", "실패", "불합격", "생존", "부"}
# Before a word, these make its opposite: "not hired", "비흡연".
_NEGATIONS = ("no", "non", "not", "un", "in", "비", "미", "불", "무", "안")
# As a questionnaire numbers its answers: "1. 예", "(2) no", "② 없음".
_NUMBERING = re.compile(r"^(?:\(?\d[\s.):=_-]|[①-⑨])\W*")


@dataclass(frozen=True)
class Response:
    """Reads a response for a family. `check` every block, and then give `knowing` their sum."""

    family: str
    trials: str | None = None
    levels: tuple[str, ...] = ()
    """For a yes or no: the other level, and then the event."""
    has_fractions: bool = False
    """Whether counts are not all whole, or rows without `trials` hold shares of successes."""
    mean_weight: float = 1.0
    has_rates: bool = True
    """Whether the fractions, if there are any, are counts divided by their weights."""
    is_robust: bool = False
    """Whether the errors are robust, and so take no variance from the family."""

    @property
    def unit_weight(self) -> float:
        """The weight of one observation. Robust errors take each row for one, as the fit must."""
        return self.mean_weight if self.is_robust and self.counts_weights else 1.0

    @property
    def has_fixed_variance(self) -> bool:
        """Whether the family sets a variance that rows could exceed. That of a yes or no cannot."""
        return self.family == "poisson" or (self.family == "binomial" and not self.levels)

    @property
    def has_amounts(self) -> bool:
        """Whether it is neither counts nor rates, so that Poisson's likelihood follows its unit."""
        return self.family == "poisson" and self.has_fractions and not self.has_rates

    @property
    def counts_weights(self) -> bool:
        """Whether the likelihood takes a row of weight 2 for two rows, rather than for a mean."""
        is_mean = self.has_fractions and self.has_rates
        return self.family in ("binomial", "poisson", "negbin") and not is_mean

    def numbers(self, design: Design, frame: Frame) -> Vector:
        """With trials, the share of successes."""
        values = self.coded(design, design.response(frame))
        return values if self.trials is None else values / frame.numbers(self.trials)

    def coded(self, design: Design, cells: Cells) -> Vector:
        if not self.levels or (self.levels == ("0", "1") and not isinstance(cells, Codes)):
            return np.asarray(cells, dtype=float)
        return level_numbers(as_codes(cells, _kind(design)), self.levels).astype(float)

    def weights(self, design: Design, frame: Frame) -> Vector | None:
        """The prior weights times the trials."""
        weights = design.weights(frame)
        if weights is not None and self.unit_weight != 1:
            weights = weights / self.unit_weight
        if self.trials is None:
            return weights
        trials = np.asarray(frame.numbers(self.trials), dtype=float)
        return trials if weights is None else weights * trials

    def check(self, design: Design, frame: Frame) -> tuple[Counter[str], int]:
        """Refuse an impossible value. Gives some levels or `_rates`, and the count of fractions."""
        cells: Any = design.response(frame)

        def refuse(rows: Mask, key: str, column: str | None = None) -> None:
            if rows.any():
                row, name = int(rows.argmax()), design.formula.response.text
                cell = frame.quote(column, row) if column else label(cells[row], Kind.NUMBER)
                raise frame.fault(row, f"glm.{key}", name=name, cell=cell, trials=self.trials)

        size = 0.0 if self.family == "binomial" else float(np.abs(cells).max(initial=0))
        if size > _LARGEST or 0 < size < 1 / _LARGEST:
            refuse(np.abs(cells) == size, "out_of_range")
        if self.trials is not None:
            trials = frame.numbers(self.trials)
            refuse(trials != np.rint(trials), "bad_trials", self.trials)
            refuse((cells < 0) | (cells > trials) | _is_fraction(cells), "bad_successes")
        elif self.family == "binomial":
            codes, weights = as_codes(cells, _kind(design)), design.weights(frame)
            present = occurring(codes.codes)[0][: _LEVELS_SHOWN + 1].tolist()
            shares = 0
            if weights is not None and not isinstance(cells, Codes):
                are_shares = (cells >= 0) & (cells <= 1) & ~_is_fraction(cells * weights)
                shares = int(np.count_nonzero(are_shares | (cells == 0) | (cells == 1)))
            return Counter(codes.labels[code] for code in present), shares
        elif self.family == "gamma":
            refuse(cells <= 0, "not_positive")
        elif self.family != "gaussian":
            refuse(cells < 0, "negative_count")
            if cells.dtype.kind == "f":
                fractions = int(np.count_nonzero(cells != np.rint(cells)))
                return _rates(cells, design.weights(frame)), fractions
        return Counter(), 0

    def knowing(
        self, design: Design, found: tuple[Counter[str], int], nobs: int, event: Any = None
    ) -> Self:
        labels, fractions = found
        if self.family != "binomial" or self.trials is not None:
            # Over an exposure of 2, only half of the rates are fractions.
            has_rates = 3 * labels["rates"] > labels["telling"]
            return replace(self, has_fractions=fractions > 0, has_rates=has_rates)
        column = column_of(design.formula.response.expression, design.recipe.columns)
        levels, name = in_order(labels, column.kind, column.order), design.formula.response.text
        if fractions == nobs and column.kind is Kind.NUMBER and {*levels} - {"0", "1"}:
            return replace(self, has_fractions=True)
        if len(levels) == 1:
            raise DataError(Text("glm.one_level", name=name, level=levels[0]))
        if len(levels) > 2:
            key = "many_numbers" if column.kind is Kind.NUMBER else "many_levels"
            shown = [*levels[:_LEVELS_SHOWN], *["..."] * (len(levels) > _LEVELS_SHOWN)]
            raise DataError(Text(f"glm.{key}", name=name, levels=shown, level=levels[-1]))
        chosen = _usual_event(levels) if event is None else _named(event, levels, design)
        return replace(self, levels=tuple(sorted(levels, key=lambda level: level == chosen)))

    def inflating_weights(self, design: Design) -> str | None:
        """The column of weights, if classical errors take them for numbers of rows."""
        options = design.recipe.options
        return options.weights if self.counts_weights and not options.has_robust_errors else None

    def scaled(self, design: Design, tally: Tally) -> Self:
        is_robust = design.recipe.options.has_robust_errors
        return replace(self, mean_weight=tally.weight / tally.used, is_robust=is_robust)

    def refuse_population_weights(self, rows: Rows, design: Design, tally: Tally) -> None:
        column, total = self.inflating_weights(design), tally.weight
        if column is None or total < _POPULATION_WEIGHT * tally.used:
            return
        # The folds of a validation must not fail where the fit to all rows does not.
        whole = tally if rows.screen.subset is None else Rows.of(rows.data, rows.recipe).tally()
        is_large = whole.weight >= _POPULATION_WEIGHT * whole.used
        if is_large and rows.reduce(partial(_fractions, column)):
            values = {"column": column, "total": total, "rows": tally.used}
            raise OptionError(Text("glm.population_weights", **values), "vcov")

    def notes(self, design: Design) -> list[Note]:
        name = design.formula.response.label
        if self.levels:
            text = Text("glm.event", response=name, other=self.levels[0], event=self.levels[1])
            return [Note("event", text, (name,))]
        if self.has_fractions and self.family in ("poisson", "negbin"):
            return [Note("fractional_counts", Text("glm.fractional_counts", name=name), (name,))]
        return []


def _kind(design: Design) -> Kind:
    return column_of(design.formula.response.expression, design.recipe.columns).kind


def _rates(values: Vector, weights: Vector | None) -> Counter[str]:
    """How many values are `rates`, whole only times their weights, and how many are `telling`.

    A 0 is not, nor a whole number over an exposure such as 1 or 1/2: any count or rate is so.
    """
    if weights is None:
        return Counter()
    counts = values * weights
    is_count = np.abs(counts - np.rint(counts).clip(min=1)) < _ROUNDED_COUNT
    is_whole = values == np.rint(values)
    is_telling = (values > 0) & ~(is_whole & is_count & (weights <= 1))
    return Counter(rates=int((is_count & ~is_whole).sum()), telling=int(is_telling.sum()))


def _fractions(column: str, frame: Frame) -> int:
    return int(np.count_nonzero(_is_fraction(frame.numbers(column))))


def _is_fraction(values: Vector) -> Mask:
    fraction: Mask = np.abs(values - np.rint(values)) > 1e-3
    return fraction


def _usual_event(levels: list[str]) -> str:
    """The level that says yes, or else the later one."""
    first, second = (_NUMBERING.sub("", level.strip().casefold()) for level in levels)

    def affirms(word: str, other: str) -> bool:
        negates = other.removesuffix(word).strip(" -_") in _NEGATIONS and other.endswith(word)
        return negates or word in _YES or other in _NO

    return levels[0] if affirms(first, second) and not affirms(second, first) else levels[1]


def _named(event: Any, levels: list[str], design: Design) -> str:
    """The level that the user means, in any letter case or by its code."""
    column = column_of(design.formula.response.expression, design.recipe.columns)
    spellings = {level.casefold(): level for level in levels} | {level: level for level in levels}
    if column.kind is Kind.BOOLEAN:
        spellings |= dict(zip("01", levels, strict=True))
    elif column.kind is Kind.NUMBER and levels == ["0", "1"]:
        spellings |= {"false": "0", "true": "1"}
    for level, code in zip(column.order, column.codes, strict=False):
        if code is not None and level in levels:
            spellings.setdefault(label(code, Kind.NUMBER), level)
    typed = str(event).strip()
    for spelling in (typed, typed.casefold(), typed.removesuffix(".0")):
        if spelling in spellings:
            return spellings[spelling]
    name = design.formula.response.text
    raise OptionError(Text("glm.unknown_event", event=typed, name=name, levels=some(levels)))
