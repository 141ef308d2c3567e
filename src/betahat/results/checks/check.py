"""What a check is, what it returns, and how checks share a pass over the rows."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, Generic, Literal

from betahat.messages import Text
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.residuals import ResidualSums, residual_sums
from betahat.passes.states import State

# Each check alarms at this level and only at an effect of some size, so that all of them together
# stay quiet on nearly every correct model.
ALARM_LEVEL = 0.01


@dataclass(frozen=True)
class Remedy:
    """What to fit next: the same call with these options, or with this formula."""

    options: Mapping[str, Any] = field(default_factory=dict)
    formula: str | None = None


@dataclass(frozen=True, eq=False)
class Check:
    """`effect` is the size of the fault, on a scale that does not grow with the rows."""

    verdict: Literal["ok", "warning", "skipped"]
    message: Text
    _: KW_ONLY
    statistic: float = math.nan
    df: int | None = None
    p_value: float = math.nan
    effect: float = math.nan
    remark: Text | None = None
    """What is worth knowing whatever the verdict."""
    advice: Text | None = None
    remedy: Remedy | None = None
    terms: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def warns(self) -> bool:
        return self.verdict == "warning"

    @property
    def sentences(self) -> Text:
        return joined(self.message, self.remark, self.advice)


@dataclass(frozen=True)
class RowSums(Generic[State]):
    """A state that merges over the rows. The model keeps it under `name`, as `once` would.

    `work` is given the `FittedRows` of each block, after `setup(model)` if there is a `setup`.
    """

    name: str
    work: Callable[..., State]
    setup: Callable[[Model], Any] | None = None

    def of(self, model: Model) -> State:
        gather(model, [self])
        state: State = model.known[self.name]
        return state


RESIDUAL_SUMS = RowSums(residual_sums.__name__, ResidualSums.of)


def gather(model: Model, wanted: Iterable[RowSums[Any]]) -> None:
    """One pass for all the sums that the model does not have yet."""
    if missing := [sums for sums in wanted if sums.name not in model.known]:
        model.known.update(model.reduce(block_work(model, missing)))


def block_work(
    model: Model, wanted: Iterable[RowSums[Any]]
) -> Callable[[FittedRows], dict[str, Any]]:
    works = {s.name: partial(s.work, s.setup(model)) if s.setup else s.work for s in wanted}
    return partial(_each, works)


def _each(works: Mapping[str, Callable[[FittedRows], Any]], rows: FittedRows) -> dict[str, Any]:
    return {name: work(rows) for name, work in works.items()}


@dataclass(frozen=True)
class Diagnostic:
    """How one check is made. Its words are `name_<name>` and `test_<name>` in the catalogue."""

    name: str
    judge: Callable[[Model], Check]
    sums: Sequence[RowSums[Any]] = ()
    """What `judge` reads of the rows. Without any, it also runs on a model that has no rows."""
    _: KW_ONLY
    catalogue: str = "checks"
    assumes_one_variance: bool = False
    """If so, its warning under robust errors must also hold once unequal variance is removed."""

    @property
    def label(self) -> Text:
        return Text(f"{self.catalogue}.name_{self.name}")

    @property
    def measure(self) -> Text:
        return Text(f"{self.catalogue}.test_{self.name}")


def joined(first: Text, *others: Text | None) -> Text:
    """Sentences, one after another."""
    for other in filter(None, others):
        first = Text("checks.both", first=first, second=other)
    return first


def passed(message: Text, p_value: float) -> Text:
    """The message of a test that did not alarm. It must not deny a p-value below 0.05."""
    return Text("checks.weak", p=p_value) if p_value < 0.05 else message


def obstacle(model: Model) -> Text | None:
    """Why this model's residuals cannot be examined, if they cannot."""
    if model.rows is None:
        return Text("checks.needs_data")
    if model.estimate.is_perfect or model.estimate.row_dispersion == 0:
        return Text("checks.perfect_fit")
    return Text("checks.too_few_rows") if model.estimate.df_resid < 3 else None


def has_plain_residuals(model: Model) -> bool:
    """Whether the residuals are what the design's own columns leave, with no effects absorbed."""
    return model.estimate.has_scores and model.estimate.df_resid == model.nobs - model.linear.rank


def has_robust_errors(model: Model) -> bool:
    return model.covariance.kind != "classical"


def row_names(model: Model, positions: Any) -> list[Any]:
    return model.training_rows.source.row_labels(positions)
