"""The functions of the formula language. An entry of `FUNCTIONS` is all that one needs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from betahat.data.blocks import Codes, Kind
from betahat.formula.expressions import Call, Expression
from betahat.formula.scores import are_bands, cut, item_mean, item_sum, reverse
from betahat.formula.transforms import KNOTS, MEAN_AND_STD, RECURRENCE, Learner
from betahat.messages import Text
from betahat.numerics.arrays import Vector
from betahat.numerics.bases import b_splines, harmonics, orthogonal_polynomials

MAX_POLY_DEGREE = 30
MAX_SPLINE_DF = 200
MAX_HARMONICS = 100
_DAYS_A_YEAR = 365.2425
MAX_PERIODS = 100_000
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True)
class Parameter:
    """A constant after a function's arguments: a level, a list, or one number.

    A `range` holds the whole numbers that it may be. A `count` is at most that of the arguments.
    `numbers` are sorted, and `rising` ones must be written so, as another list follows their order.
    """

    accepts: Literal["level", "texts", "numbers", "rising", "number", "count"] | range
    default: float | None = None
    takes_rest: bool = False
    """Whether its list may also be written as all further arguments that have no name."""


@dataclass(frozen=True, kw_only=True)
class Function:
    compute: Callable[..., Any] | None = None
    """Gets the arguments' values, then the parameters and what was learned, by keyword.
    Without it, the value is the argument's."""
    arguments: int = 1
    takes_items: bool = False
    """Whether it takes any number of further arguments, where `q1:q5` is a run of columns."""
    chooses: bool = False
    """Whether its operands are conditions, each followed by its value, and last a default."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    allows: Callable[..., bool] = lambda **parameters: True
    """Whether these parameters can be given together."""
    usage: Text | None = None
    takes: Kind | None = Kind.NUMBER
    """`None` for any kind. Dates and true/false values also pass as numbers."""
    gives: Kind | None = Kind.NUMBER
    """`None` for the argument's kind."""
    is_factor: bool = False
    levels: tuple[str, ...] | range = ()
    """All values that it can have, in order, if they are a closed set."""
    is_wave: bool = False
    """Whether its values repeat as its argument grows."""
    rescales: Literal["centered", "standardized"] | None = None
    """How it changes its argument, if it only moves the mean to 0 and perhaps changes the unit."""
    learns: Learner | None = None
    """How it learns from the training rows, if it does."""
    width: Callable[..., int] | None = None
    """For a basis, the number of columns, from the same keywords as `compute`."""
    shifts: bool = False
    """Whether it takes its value from another period of the same unit."""
    stands: Literal["anywhere", "outermost", "filter", "derive"] = "anywhere"
    form: tuple[str, str] | None = None
    """If the page offers it for a column: its name there, and the text after the column."""
    form_takes: Kind | None = None
    """The kind of column for which the page offers it, if that is not the one that it `takes`."""
    other_names: tuple[str, ...] = ()
    """Its names in other software. These are refused with a pointer to this function."""


def _calendar(read: Callable[[Any], Any], **traits: Any) -> Function:
    return Function(compute=partial(_date_part, read), takes=Kind.DATE, is_factor=True, **traits)


def _score(compute: Callable[..., Any], name: str, *other_names: str) -> Function:
    return Function(
        compute=compute,
        arguments=2,
        takes_items=True,
        parameters={"at_least": Parameter("count")},
        usage=Text("derive.usage_score", function=name),
        stands="derive",
        other_names=other_names,
    )


def _shift(name: str, *other_names: str) -> Function:
    return Function(
        parameters={"periods": Parameter(range(1, MAX_PERIODS + 1), default=1.0)},
        usage=Text("periods.usage", function=name, limit=MAX_PERIODS),
        shifts=True,
        form=(name, ""),
        other_names=other_names,
    )


def _date_part(read: Callable[[Any], Any], days: Vector) -> Any:
    missing = ~np.isfinite(days)
    parts = read(np.rint(np.where(missing, 0, days) * _MILLISECONDS_A_DAY).astype(np.int64))
    if isinstance(parts, Codes):
        return Codes(np.where(missing, -1, parts.codes), parts.labels)
    return np.where(missing, np.nan, parts)


def _months_since_1970(milliseconds: Any) -> Any:
    return milliseconds.view("datetime64[ms]").astype("datetime64[M]").view(np.int64)


FUNCTIONS: dict[str, Function] = {
    "C": Function(
        parameters={"ref": Parameter("level")},
        usage=Text("formula.usage_factor"),
        takes=None,
        gives=None,
        is_factor=True,
        stands="outermost",
        form=("category", ""),
        other_names=("factor", "as.factor", "as_factor", "relevel", "ordered", "categorical"),
    ),
    "i": Function(
        parameters={"ref": Parameter("level")},
        usage=Text("events.usage"),
        takes=None,
        gives=None,
        is_factor=True,
        stands="outermost",
    ),
    "I": Function(takes=None, gives=None),
    "Q": Function(usage=Text("formula.usage_quote")),
    "log": Function(compute=np.log, form=("log", ""), other_names=("ln",)),
    "log1p": Function(compute=np.log1p, form=("log1p", "")),
    "sqrt": Function(compute=np.sqrt, form=("sqrt", "")),
    **{name: Function(compute=getattr(np, name)) for name in ("log2", "log10", "exp", "abs")},
    **{name: Function(compute=getattr(np, name), is_wave=True) for name in ("sin", "cos")},
    "center": Function(
        compute=lambda x, mean, std: x - mean,
        rescales="centered",
        learns=MEAN_AND_STD,
        other_names=("centre",),
    ),
    "scale": Function(
        compute=lambda x, mean, std: (x - mean) / std,
        rescales="standardized",
        learns=MEAN_AND_STD,
        other_names=("standardize",),
    ),
    "poly": Function(
        compute=lambda x, degree, origin, a, b: orthogonal_polynomials(x - origin, a, b),
        parameters={"degree": Parameter(range(1, MAX_POLY_DEGREE + 1), default=1.0)},
        usage=Text("formula.usage_poly", limit=MAX_POLY_DEGREE),
        learns=RECURRENCE,
        width=lambda degree, **_: int(degree),
        stands="outermost",
        form=("curve", ", 2"),
    ),
    "bs": Function(
        compute=lambda x, degree, knots, **_: b_splines(x, knots, int(degree)),
        parameters={
            "df": Parameter(range(1, MAX_SPLINE_DF + 1)),
            "knots": Parameter("numbers"),
            "degree": Parameter(range(1, 11), default=3.0),
        },
        allows=lambda degree, df=None, knots=None: df is None or (df >= degree and knots is None),
        usage=Text("formula.usage_spline", limit=MAX_SPLINE_DF),
        learns=KNOTS,
        width=lambda degree, knots, **_: int(degree) + len(knots) - 2,
        stands="outermost",
        form=("spline", ", df=5"),
        other_names=("ns", "s", "cr", "rcs", "spline"),
    ),
    "harmonics": Function(
        compute=lambda x, pairs, period: harmonics(x, int(pairs), period),
        parameters={
            "pairs": Parameter(range(1, MAX_HARMONICS + 1), default=2.0),
            "period": Parameter("number", default=_DAYS_A_YEAR),
        },
        allows=lambda pairs, period: 0 < period < np.inf,
        usage=Text("formula.usage_harmonics", limit=MAX_HARMONICS),
        is_wave=True,
        width=lambda pairs, **_: 2 * int(pairs),
        stands="outermost",
        form=("season", ", 2"),
        form_takes=Kind.DATE,
        other_names=("fourier", "harmonic", "season", "seasonal"),
    ),
    "quarter": _calendar(
        lambda time: _months_since_1970(time) % 12 // 3 + 1,
        levels=range(1, 5),
        form=("quarter", ""),
        other_names=("quarters", "qtr"),
    ),
    "month": _calendar(
        lambda time: _months_since_1970(time) % 12 + 1, levels=range(1, 13), form=("month", "")
    ),
    "weekday": _calendar(
        # 1970 began on a Thursday.
        lambda time: Codes((time // _MILLISECONDS_A_DAY + 3) % 7, _WEEKDAYS),
        gives=Kind.TEXT,
        levels=_WEEKDAYS,
        form=("weekday", ""),
        other_names=("wday", "weekdays", "dayofweek"),
    ),
    "year": _calendar(lambda time: _months_since_1970(time) // 12 + 1970, form=("year", "")),
    "hour": _calendar(lambda time: time // 3_600_000 % 24, levels=range(24)),
    "lag": _shift("lag", "l", "shift"),
    "lead": _shift("lead", "f"),
    "diff": _shift("diff", "d", "delta"),
    "mean": _score(item_mean, "mean", "average", "avg", "rowmeans", "rowmean"),
    "sum": _score(item_sum, "sum", "total", "rowsums", "rowtotal"),
    "reverse": Function(
        compute=reverse,
        parameters={"low": Parameter("number"), "high": Parameter("number")},
        allows=lambda low=np.nan, high=np.nan: low < high,
        usage=Text("derive.usage_reverse"),
    ),
    "cut": Function(
        compute=cut,
        parameters={"breaks": Parameter("rising", takes_rest=True), "labels": Parameter("texts")},
        allows=are_bands,
        usage=Text("derive.usage_cut"),
        gives=Kind.TEXT,
        is_factor=True,
        stands="derive",
    ),
    "recode": Function(chooses=True, usage=Text("derive.usage_recode"), stands="derive"),
    "missing": Function(
        takes=None, gives=Kind.BOOLEAN, stands="derive", other_names=("is.na", "isna", "isnull")
    ),
    "ifelse": Function(
        arguments=3,
        chooses=True,
        usage=Text("derive.usage_ifelse"),
        stands="derive",
        other_names=("if", "if_else", "where", "np.where"),
    ),
    "row": Function(
        arguments=0,
        usage=Text("formula.usage_row"),
        stands="filter",
        other_names=("row_number", "rownum", "index"),
    ),
}
_PREFIXES = {
    "-": Function(compute=np.negative),
    "not": Function(compute=lambda x: 1 - x, takes=Kind.BOOLEAN, gives=Kind.BOOLEAN),
}
_NO_FUNCTION = Function()

ELEMENTWISE = tuple(name for name, f in FUNCTIONS.items() if isinstance(f.compute, np.ufunc))
CALENDAR = tuple(name for name, f in FUNCTIONS.items() if f.takes is Kind.DATE)
BASES = tuple(name for name, f in FUNCTIONS.items() if f.width)
RESCALINGS = {name: f.rescales for name, f in FUNCTIONS.items() if f.rescales}
LEARNED = tuple(name for name, f in FUNCTIONS.items() if f.learns)


def function_of(expression: Expression) -> Function:
    """The entry of an expression's outermost function; the defaults if it is not a call."""
    name = expression.function if isinstance(expression, Call) else ""
    return FUNCTIONS.get(name) or _PREFIXES.get(name, _NO_FUNCTION)


def is_indicator(expression: Expression) -> bool:
    """Whether it is `i(year, ref=2016)`, whose reference has no column in any term."""
    return isinstance(expression, Call) and expression.function == "i" and bool(expression.settings)


def unwrapped(expression: Expression) -> Expression:
    """The expression without the calls, such as C() and I(), that leave its values as they are."""
    while function_of(expression).gives is None:
        expression = expression.operands[0]
    return expression
