"""Design rows on a reference grid: numeric columns at their means, factors averaged equally.

These are the least-squares means of Searle, Speed and Milliken (1980), as R's emmeans takes them.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from betahat.data.blocks import Cells, Codes
from betahat.design.columns import TermColumns
from betahat.errors import OptionError
from betahat.formula import Term, Variable
from betahat.inference.nested import Nest, nests
from betahat.inference.scenarios import Scenarios, Settings, crossed
from betahat.messages import Text
from betahat.numerics.arrays import EPSILON, Matrix

MAX_CELLS = 30_000_000

_RowsOf = Callable[[Settings, int], Matrix]


@dataclass(frozen=True, eq=False)
class Grid(Scenarios):
    def rows(self, settings: Settings, size: int) -> Matrix:
        """For each scenario, the weights on the coefficients that give its linear predictor."""
        return self._within(nests(self.model), self._crossed_rows, settings, size)

    def gradients(self, settings: Settings, size: int, column: str) -> Matrix:
        """The derivative of `rows` along a numeric column, which `settings` must hold."""
        crossed_rows = partial(self._crossed_gradients, column=column)
        return self._within(nests(self.model), crossed_rows, settings, size)

    def _within(
        self, nested: Sequence[Nest], rows_of: _RowsOf, settings: Settings, size: int
    ) -> Matrix:
        """`rows_of`, averaged over the combinations of nested factors that suit a scenario."""
        if not nested:
            return rows_of(settings, size)
        nest, *rest = nested
        matching = np.ones((size, len(nest.levels)), dtype=bool)
        for factor, levels in zip(nest.factors, nest.levels.T, strict=True):
            if factor in settings:
                matching &= settings[factor][:, None] == levels
        scenarios, combinations = np.nonzero(matching)
        if len(scenarios) > MAX_CELLS // self.design.width:
            raise OptionError(Text("inference.too_many_settings", count=len(scenarios)))
        expanded = {source: values[scenarios] for source, values in settings.items()}
        expanded |= dict(zip(nest.factors, nest.levels[combinations].T, strict=True))
        # A scenario that no row has, such as a class in another school, stays inestimable.
        rows = self._within(rest, rows_of, settings, size)
        if len(scenarios):
            shares = np.concatenate([nest.shares(own) for own in matching if own.any()])
            each = self._within(rest, rows_of, expanded, len(scenarios)) * shares[:, None]
            found, starts = np.unique(scenarios, return_index=True)
            rows[found] = np.add.reduceat(each, starts)
        return rows

    def _usual(self, terms: Sequence[TermColumns], held: set[Variable]) -> list[Matrix]:
        rows = self.rows({}, 1)
        return [rows[:, columns.span] for columns in terms]

    def _crossed_rows(self, settings: Settings, size: int) -> Matrix:
        rows = np.ones((size, self.design.width))
        for columns in self.design.layout:
            parts = [self._columns(coding.variable, settings, size) for coding in columns.codings]
            rows[:, columns.span] = crossed(columns, parts)
        return rows

    def _crossed_gradients(self, settings: Settings, size: int, column: str) -> Matrix:
        rows = np.zeros((size, self.design.width))
        for columns in self.design.layout:
            variables = columns.term.variables
            for moving in variables:
                if column in self.ties.behind(moving) and self.design.levels(moving) is None:
                    parts = [
                        self.rate(v, settings, size, column)
                        if v is moving
                        else self._columns(v, settings, size)
                        for v in variables
                    ]
                    rows[:, columns.span] += crossed(columns, parts)
        return rows

    def rate(self, variable: Variable, settings: Settings, size: int, column: str) -> Matrix:
        """The derivative of a numeric variable's columns along one of the data's."""
        at = settings[column]

        def difference(step: float) -> tuple[Matrix, Matrix]:
            low, high = at - step, at + step
            below, above = (
                self._columns(variable, {**settings, column: x}, size) for x in (low, high)
            )
            width = (high - low)[:, None]
            return (above - below) / width, 4 * EPSILON * (abs(above) + abs(below)) / width

        return _limit(difference, self.summary(column)[1].std or 1.0)

    def _columns(self, variable: Variable, settings: Settings, size: int) -> Matrix:
        if variable in settings:
            return self._coded(variable, settings[variable])
        levels = self.design.levels(variable)
        if levels and variable in self.inputs(Term((variable,))):
            return np.full((size, len(levels)), 1 / len(levels))
        cells = self._set_cells(variable, settings)
        stops = {n: self._stops(n) for n in self.ties.behind(variable) if n not in cells}
        shape = [len(s.codes if isinstance(s, Codes) else s) for s in stops.values()]
        if (total := size * math.prod(shape)) > MAX_CELLS // 10:
            raise OptionError(Text("inference.too_many_settings", count=total))
        scenario, *choices = np.unravel_index(np.arange(total), [size, *shape])
        given = {name: values[scenario] for name, values in cells.items()}
        given |= {n: s[choice] for (n, s), choice in zip(stops.items(), choices, strict=True)}
        values = self._evaluated(variable, given, total)
        average: Matrix = values.reshape(size, total // size, -1).mean(axis=1)
        return average

    def _stops(self, column: str) -> Cells:
        """The values over which a column that is not set is averaged."""
        source = self.providers.get(column)
        if isinstance(source, Variable):
            return self.cells(column, source, np.arange(len(self.design.levels(source) or ())))
        if isinstance(counts := self._sums.columns[column], Counter):
            return Codes(np.arange(len(+counts)), sorted(+counts))
        ends, spread = self.summary(column)
        return np.array([ends.low, ends.high] if self.is_two_valued(column) else [spread.mean])


def _limit(difference: Callable[[float], tuple[Matrix, Matrix]], scale: float) -> Matrix:
    """Where central differences, each given with its rounding error, settle as the step shrinks.

    No one step suits both a line and a logarithm near 0. Across a jump they never settle: NaN.
    """
    with np.errstate(all="ignore"):
        steps = [difference(scale / 2.0**halvings) for halvings in range(2, 36)]
        slopes, rounding = np.array(steps).swapaxes(0, 1)
        # Richardson's extrapolation removes the error that goes with the square of the step.
        refined = slopes[1:] + (slopes[1:] - slopes[:-1]) / 3
        errors = np.nan_to_num(abs(refined[1:] - refined[:-1]) + rounding[2:], nan=np.inf)
    best = errors.argmin(axis=0)[None]
    slope, error = (np.take_along_axis(a, best, 0)[0] for a in (refined[:-1], errors))
    noise = 1e4 * np.take_along_axis(rounding[2:], best, 0)[0]
    return np.where(error <= 1e-4 * abs(slope) + noise + 1e-300, slope, np.nan)
