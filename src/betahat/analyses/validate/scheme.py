"""The choice of how rows are held out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from betahat.data.blocks import Source
from betahat.design.frame import Frame
from betahat.design.recipe import Recipe, time_column
from betahat.design.trend import is_year, trend_of
from betahat.errors import OptionError
from betahat.formula import find_column
from betahat.messages import Mention, Text
from betahat.options import OptionGroup, option, options_of
from betahat.passes.rows import Rows

LEAVE_ONE_OUT = "loo"
MAX_SPLITS = 2000
_NO_TIME = "none"
# Two years fit a line, which leaves three to forecast.
_FEWEST_YEARS = 5


@dataclass(frozen=True)
class Scheme(OptionGroup):
    """A hold-out or folds, of single rows, of whole groups, or forward in time."""

    holdout: float | None = option(placeholder="SHARE")
    folds: int | str | None = option(placeholder="K")
    seed: int | None = option(limits=(0, 2**32 - 1))
    repeats: int | None = option(limits=(1, MAX_SPLITS))
    group: str | None = option(column=True)
    time: str | None = option(column=True)
    follows_trend: bool | None = None
    """True where the model's trend became `time` unasked, and false where the user forbade that."""
    ahead: int = 0
    """The periods until the responses of all the models are known: 8 for `lead(y, 8)`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time == _NO_TIME:
            vars(self).update(time=None, follows_trend=False)
        for pair in _EXCLUSIVE:
            if all(getattr(self, name) is not None for name in pair):
                raise _exclusive(*map(Mention, pair))
        holdout, folds, repeats = self.holdout, self.folds, self.repeats
        if holdout is not None and not (isinstance(holdout, Real) and 0 < holdout < 1):
            raise OptionError(Text("validation.bad_holdout", value=str(holdout)))
        if folds not in (None, LEAVE_ONE_OUT) and not (
            isinstance(folds, Integral) and int(folds) >= 2
        ):
            raise OptionError(Text("validation.bad_folds", value=str(folds)))
        if folds == LEAVE_ONE_OUT and self.time is not None:
            raise _exclusive(Mention("folds", folds), Mention("time"))
        if repeats is not None and holdout is None:
            raise OptionError(Text("validation.repeats_need_holdout"))

    @property
    def name(self) -> str:
        if self.column is not None:
            return "time" if self.group is None else "group"
        if self.holdout is not None:
            return "repeated" if (self.repeats or 1) > 1 else "holdout"
        return LEAVE_ONE_OUT if self.folds == LEAVE_ONE_OUT else "folds"

    @property
    def column(self) -> str | None:
        """The column that decides where a row goes, if chance does not."""
        return self.time if self.group is None else self.group

    @property
    def used_seed(self) -> int | None:
        """`None` where nothing is left to chance."""
        if self.name in ("time", LEAVE_ONE_OUT):
            return None
        return self.seed if self.group is not None and self.holdout is None else self.seed or 0

    @property
    def given(self) -> dict[str, Any]:
        """As the options that ask for it."""
        asked = {name: getattr(self, name) for name in options_of(Scheme)}
        return asked | ({"time": _NO_TIME} if self.follows_trend is False else {})

    def spelled_as_in(self, source: Source) -> Self:
        if self.column is None:
            return self
        role: dict[str, Any] = {self.name: find_column(self.column, source.names)[0]}
        return replace(self, **role)

    def suited_to(self, *models: Rows, by_cluster: bool = False) -> Self:
        """Unless a column was named: forward along a trend, or else by whole groups.

        Those are the ones that the estimator holds out, which also overrule a trend that is not
        the models' `time`; or, if `by_cluster`, the first model's clusters.
        """
        recipes = [rows.recipe for rows in models]
        scheme = replace(self, ahead=max(r.formula.response.expression.ahead for r in recipes))
        if self.column:
            return scheme
        is_random = self.follows_trend is False or self.repeats or self.folds == LEAVE_ONE_OUT
        groups = (recipe.estimator.held_out_group(recipe) for recipe in recipes)
        own = next(filter(None, groups), None)
        is_grouped = own and not recipes[0].options.time
        trend = None if is_random or is_grouped else trend_of(*recipes)
        if trend and (not is_year(trend, recipes[0]) or _are_periods(trend, models[0])):
            return replace(scheme, time=trend, follows_trend=True)
        clusters = recipes[0].options.clusters if by_cluster else ()
        return replace(scheme, group=clusters[0] if clusters else own)

    def bind(self, formula: str, source: Source, bind: Callable[..., Recipe]) -> Recipe:
        """The formula's recipe, which also reads the group or time and needs it in every row."""
        if self.column is None:
            return bind(formula)
        recipe = bind(formula, [self.column])
        if self.time is None:
            return recipe
        column = time_column(source, self.time)
        return replace(recipe, columns={**recipe.columns, self.time: column})


def _are_periods(column: str, rows: Rows) -> bool:
    """Whether the rows were observed year after year, as in a series or a panel.

    Those have about as many rows in each year. A year in which cars were made, or people born,
    thins out towards its ends.
    """
    counts = rows.reduce(partial(_count_years, column))
    if len(counts) < _FEWEST_YEARS:
        return False
    most = max(counts.values())
    return bool(most == 1 or (min(counts) > 1000 and 2 * np.median([*counts.values()]) >= most))


def _count_years(column: str, frame: Frame) -> Counter[float]:
    cells = frame.numbers(column)
    years, counts = np.unique(np.floor(cells[~np.isnan(cells)]), return_counts=True)
    return Counter(dict(zip(years.tolist(), counts.tolist(), strict=True)))


_EXCLUSIVE = (("holdout", "folds"), ("group", "time"), ("repeats", "time"))


def _exclusive(first: Mention, second: Mention) -> OptionError:
    return OptionError(Text("validation.exclusive", first=first, second=second))
