"""From the names and values that a user typed to the predictors that they set."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.blocks import Column, Kind
from betahat.data.cells.series import levels_by_code
from betahat.design.constants import as_number
from betahat.design.kinds import column_of
from betahat.design.levels import label
from betahat.errors import Note, OptionError
from betahat.formula import Term, Variable
from betahat.inference.scenarios import Input, Scenarios
from betahat.messages import Text, some
from betahat.numerics.arrays import Values

Names = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Setting:
    """An input with the values that it takes, and those values as a table has them."""

    source: Input
    name: str
    values: Values
    shown: Sequence[float | str]
    is_discrete: bool


def loosely(name: str) -> str:
    """A name without what people vary in typing it: spaces, case and the kind of quotes."""
    return re.sub(r"[\s`]", "", unicodedata.normalize("NFC", name)).replace("'", '"').casefold()


def name_of(scenarios: Scenarios, source: Input) -> str:
    """`hour` for `C(hour)`."""
    if isinstance(source, str):
        return source
    columns = source.expression.columns
    return columns[0] if scenarios.providers.get(columns[0]) == source else source.label


def find_variable(scenarios: Scenarios, name: str) -> Input | None:
    """The variable that has this label, or else the input that sets the column of this name."""
    known: dict[str, Input] = dict(scenarios.providers)
    known |= {n: v for v in scenarios.design.formula.variables for n in (v.text, v.label)}
    close = {source for other, source in known.items() if loosely(other) == loosely(name)}
    found = known.get(name, close.pop() if len(close) == 1 else None)
    if found and _is_only_random(scenarios, found):
        raise OptionError(Text("mixed.only_random", name=name))
    return found


def find_inputs(scenarios: Scenarios, names: Names) -> list[Input]:
    """Those of one name, of several, or of an interaction such as `a:b`."""
    found: list[Input] = []
    for name in map(str, listed(names)):
        parts = [name] if find_variable(scenarios, name) else re.split(r"[:*,](?![^(]*\))", name)
        for part in parts:
            source = find_variable(scenarios, part)
            if source is None:
                raise unknown_predictor(scenarios, part.strip())
            found += [source] if isinstance(source, str) else scenarios.inputs(Term((source,)))
    return list(dict.fromkeys(found))


def _is_only_random(scenarios: Scenarios, source: Input) -> bool:
    formula = scenarios.design.formula
    own = {source} if isinstance(source, str) else {*scenarios.inputs(Term((source,)))}
    fixed = (other for term in formula.terms for other in scenarios.inputs(term))
    return bool(formula.random and own) and own.isdisjoint(fixed)


def unknown_predictor(scenarios: Scenarios, name: str) -> OptionError:
    labels = [variable.label for variable in scenarios.design.formula.variables]
    return OptionError(
        Text("inference.unknown_predictor", name=name, names=some(labels or ["-"], 30))
    )


def read_at(scenarios: Scenarios, at: Any, moderators: Sequence[Input]) -> dict[Input, list[Any]]:
    """`at` has values by the predictor's name, or only values where there is one moderator."""
    if at is None:
        return {}
    if not isinstance(at, Mapping):
        if len(moderators) != 1:
            raise OptionError(Text("inference.at_needs_names"))
        return {moderators[0]: listed(at)}
    found = {}
    for name, values in at.items():
        sources = find_inputs(scenarios, name)
        # Values for `log(x)` are not values of x, and must not be taken as such.
        if len(sources) != 1 or not _is_named(scenarios, sources[0], str(name)):
            columns = [name_of(scenarios, source) for source in sources]
            raise OptionError(Text("inference.at_needs_column", name=str(name), columns=columns))
        found[sources[0]] = listed(values)
    return found


def setting(scenarios: Scenarios, source: Input, asked: Sequence[Any] | None = None) -> Setting:
    """Unless `asked` says otherwise: all levels, or a number's mean and one SD to either side."""
    name = name_of(scenarios, source)
    if asked is not None and not asked:
        raise OptionError(Text("inference.at_is_empty", name=name))
    if isinstance(source, Variable):
        levels = scenarios.design.levels(source) or ()
        column = column_of(source.expression, scenarios.design.recipe.columns)
        places = [_place(name, levels, v, column) for v in asked] if asked else range(len(levels))
        places = list(dict.fromkeys(places))
        return Setting(source, name, np.array(places), [levels[i] for i in places], True)
    kind, (ends, spread) = scenarios.ties.columns[source].kind, scenarios.summary(source)
    is_discrete = scenarios.is_two_valued(source)
    if asked:
        numbers = [number for value in asked for number in _numbers(name, value, kind)]
    elif is_discrete:
        numbers = [ends.low, ends.high]
    else:
        numbers = [spread.mean - spread.std, spread.mean, spread.mean + spread.std]
    numbers = list(dict.fromkeys(numbers))
    shown = [as_shown(scenarios, source, number) for number in numbers]
    return Setting(source, name, np.array(numbers), shown, is_discrete)


def as_shown(scenarios: Scenarios, column: str, value: float) -> float | str:
    """A number stays as it is, and a date or a truth value is spelled."""
    kind = scenarios.ties.columns[column].kind
    return value if kind is Kind.NUMBER else label(value, kind)


def short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def range_notes(scenarios: Scenarios, *settings: Setting) -> Iterator[Note]:
    """On the columns that are set to a value beyond their data."""
    for each in settings:
        if isinstance(column := each.source, str):
            ends, _ = scenarios.summary(column)
            if each.values.min() < ends.low or each.values.max() > ends.high:
                low, high = (short(as_shown(scenarios, column, e)) for e in (ends.low, ends.high))
                text = Text("inference.outside", name=column, low=low, high=high)
                yield Note("extrapolation", text, (column,))


def listed(values: Any) -> list[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else [values]


def _is_named(scenarios: Scenarios, source: Input, name: str) -> bool:
    if isinstance(source, str):
        return loosely(source) == loosely(name)
    return find_variable(scenarios, name) == source


def _place(name: str, levels: Sequence[str], value: Any, column: Column) -> int:
    is_number = isinstance(value, float) and math.isfinite(value)
    text = label(value, Kind.NUMBER) if is_number else unicodedata.normalize("NFC", str(value))
    text = text if text in levels else levels_by_code(column).get(text, text)
    close = [i for i, level in enumerate(levels) if loosely(level) == loosely(text)]
    if text not in levels and len(close) != 1:
        raise OptionError(
            Text("inference.unknown_level", name=name, level=text, levels=some(levels))
        )
    return levels.index(text) if text in levels else close[0]


def _numbers(name: str, value: Any, kind: Kind) -> list[float]:
    """One value, or several with commas between them."""
    try:
        numbers = [as_number(part.strip(), kind) for part in str(value).split(",")]
    except ValueError:
        numbers = [math.nan]
    if not all(abs(number) < 1e150 for number in numbers):
        key = "inference.at_needs_date" if kind is Kind.DATE else "inference.at_needs_number"
        raise OptionError(Text(key, name=name, value=str(value)))
    return numbers
