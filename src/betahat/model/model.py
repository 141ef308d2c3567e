"""A fitted model: what was learned, the estimate, and the way back to the rows."""

from collections.abc import Callable, Iterator, Mapping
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
from betahat.model.estimate import Estimate
from betahat.model.estimator import Estimator
from betahat.model.fitted_rows import FittedRows
from betahat.numerics.linear import LinearPredictor
from betahat.passes.rows import Rows
from betahat.passes.states import State

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Model:
    """Statistics are functions of a model. Those that need a pass are wrapped in `once`."""

    design: Design
    estimate: Estimate
    covariance: Covariance
    tally: Tally
    notes: tuple[Note, ...]
    data_name: str | None
    rows: Rows | None
    """`None` for a model that was loaded without its data."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """The values of `once` functions that came with the model's file, by the function's name."""
    known: dict[str, Any] = field(default_factory=dict, init=False)
    """What `once` has computed. A copy that `replace` makes starts without any of it."""

    @property
    def estimator(self) -> Estimator:
        return self.design.recipe.estimator

    @property
    def linear(self) -> LinearPredictor:
        return self.estimate.linear

    @property
    def nobs(self) -> int:
        return self.estimate.nobs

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
        state, count, squares = self.training_rows.reduce(self._on_frame(work))
        self._confirm(count, squares)
        result: State = state
        return result

    def map(self, work: Callable[[FittedRows], State]) -> Iterator[State]:
        """The same pass, block by block."""
        total, total_squares = 0, 0.0
        for state, count, squares in self.training_rows.map(self._on_frame(work)):
            total, total_squares = total + count, total_squares + squares
            if count:
                yield state
        self._confirm(total, total_squares)

    def _on_frame(self, work: Callable[[FittedRows], Any]) -> Callable[[Frame], Any]:
        return partial(_with_squares, self.design, self.estimate, work)

    def _confirm(self, count: int, squares: float) -> None:
        """Refuse rows that are not the ones fitted: memory that NumPy shares can change unseen."""
        length = self.estimate.residual_length
        slack = 1e-10 * length + 100 * self.estimate.rounding
        if count != self.nobs or not abs(squares**0.5 - length) <= slack:
            name = self.data_name or Text("fitting.the_table")
            raise ChangedRowsError(Text("fitting.rows_changed", name=name))


class ChangedRowsError(DataError):
    """The rows at hand are not those that the model was fitted to."""


def once(statistic: Callable[[Model], Value]) -> Callable[[Model], Value]:
    """Compute a statistic of a model when it is first asked for, and keep it."""
    name = statistic.__name__

    @wraps(statistic)
    def remembered(model: Model) -> Value:
        if name not in model.known:
            model.known[name] = model.stored[name] if name in model.stored else statistic(model)
        value: Value = model.known[name]
        return value

    return remembered


def _with_squares(
    design: Design, estimate: Estimate, work: Callable[[FittedRows], Any], frame: Frame
) -> tuple[Any, int, float]:
    if not frame.size:
        return None, 0, 0.0
    rows = estimate.rows(design, frame)
    return work(rows), frame.size, float(np.dot(rows.weighted_residuals, rows.weighted_residuals))
