"""A fitted model: what was learned, the solution, and the way back to the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np

from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.design.options import Options
from betahat.design.screening import Tally
from betahat.errors import DataError, Note
from betahat.formula import Formula
from betahat.messages import Text
from betahat.model.covariance import Covariance
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.solution import Solution
from betahat.passes.rows import Rows
from betahat.passes.states import State

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Model:
    """Statistics are functions of a model. Those that need a pass are wrapped in `once`."""

    design: Design
    solution: Solution
    covariance: Covariance
    tally: Tally
    notes: tuple[Note, ...]
    data_name: str | None
    rows: Rows | None
    """`None` for a model that was loaded without its data."""
    known: dict[str, Any] = field(default_factory=dict)
    """What `once` has computed, or the model file held, by the function's name."""

    @property
    def formula(self) -> Formula:
        return self.design.formula

    @property
    def options(self) -> Options:
        return self.design.recipe.options

    @property
    def training_rows(self) -> Rows:
        if self.rows is None:
            raise DataError(Text("fitting.needs_data"))
        return self.rows

    def reduce(self, work: Callable[[FittedRows], State]) -> State:
        """A pass over the training rows. `work` is never given a block without rows."""
        state, count, rss = self.training_rows.reduce(self._on_frame(work))
        self._confirm(count, rss)
        result: State = state
        return result

    def map(self, work: Callable[[FittedRows], State]) -> Iterator[State]:
        """The same pass, block by block."""
        total, total_rss = 0, 0.0
        for state, count, rss in self.training_rows.map(self._on_frame(work)):
            total, total_rss = total + count, total_rss + rss
            if count:
                yield state
        self._confirm(total, total_rss)

    def _on_frame(self, work: Callable[[FittedRows], Any]) -> Callable[[Frame], Any]:
        return partial(_with_witness, self.design, self.solution, work)

    def _confirm(self, count: int, rss: float) -> None:
        """Refuse rows that are not the ones fitted: memory that NumPy shares can change unseen."""
        solution = self.solution
        slack = 1e-10 * solution.rss**0.5 + 100 * solution.rounding
        if count != solution.nobs or not abs(rss**0.5 - solution.rss**0.5) <= slack:
            name = self.data_name or Text("fitting.the_table")
            raise DataError(Text("fitting.rows_changed", name=name))


def once(statistic: Callable[[Model], Value]) -> Callable[[Model], Value]:
    """Compute a statistic of a model when it is first asked for, and keep it."""

    @wraps(statistic)
    def remembered(model: Model) -> Value:
        if statistic.__name__ not in model.known:
            model.known[statistic.__name__] = statistic(model)
        value: Value = model.known[statistic.__name__]
        return value

    return remembered


def _with_witness(
    design: Design, solution: Solution, work: Callable[[FittedRows], Any], frame: Frame
) -> tuple[Any, int, float]:
    if not frame.size:
        return None, 0, 0.0
    rows = FittedRows(design, solution, frame)
    return work(rows), frame.size, float(np.dot(rows.weighted_residuals, rows.weighted_residuals))
