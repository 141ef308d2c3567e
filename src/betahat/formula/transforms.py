"""What functions such as `scale` and `poly` learn from the training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data.blocks import Kind
from betahat.data.cells.series import spelling
from betahat.errors import DataError
from betahat.formula.expressions import Call
from betahat.messages import Text
from betahat.numerics.arrays import Values
from betahat.numerics.bases import Quadrature
from betahat.numerics.summaries import Range, Spread


@dataclass(frozen=True)
class Learner:
    summarize: Callable[[Any, Values], Any]
    """From the call and its argument's values in one block, a state that merges."""
    conclude: Callable[[Any, Any], dict[str, Any]]
    """From the call and the state of all rows, the values that the model keeps."""


def divisor(spread: Spread, name: str) -> float:
    """The standard deviation; 1 for a constant, which then shows as aliased."""
    if not spread.squares < 1e300:
        raise DataError(Text("fitting.out_of_range", name=name))
    return spread.std if spread.std > 0 else 1.0


def knot_probabilities(call: Call) -> list[float]:
    """The quantiles at which a call with `df` has its inner knots. They take a further pass."""
    settings: Any = call.settings
    count = int(settings["df"] - settings["degree"]) if "df" in settings else 0
    return list(np.linspace(0, 1, count + 2)[1:-1].tolist())


def _recurrence(call: Call, state: Quadrature) -> dict[str, Any]:
    a, b = state.recurrence()
    if len(b) < state.size:
        raise DataError(Text("fitting.too_few_values", found=call.code, count=len(b)))
    return {"origin": state.origin, "a": a.tolist(), "b": b.tolist()}


def _knots(call: Call, state: Range) -> dict[str, Any]:
    given: Any = call.settings.get("knots", ())
    if state.low == state.high:
        raise DataError(Text("fitting.too_few_values", found=call.code, count=1))
    if any(not state.low < knot < state.high for knot in given):
        low, high = spelling(state.low, Kind.NUMBER), spelling(state.high, Kind.NUMBER)
        raise DataError(Text("fitting.knots_outside", found=call.code, low=low, high=high))
    return {"knots": [state.low, *given, state.high]}


MEAN_AND_STD = Learner(
    lambda call, values: Spread.of(values),
    lambda call, state: {"mean": state.mean, "std": divisor(state, call.code)},
)
RECURRENCE = Learner(
    lambda call, values: Quadrature.of(values, int(call.settings["degree"]) + 1), _recurrence
)
KNOTS = Learner(lambda call, values: Range.of(values), _knots)
