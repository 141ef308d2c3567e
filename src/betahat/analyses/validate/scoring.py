"""Several models, each fitted once per split, against their held-out rows in one pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from typing import Any, Self

import numpy as np

from betahat.analyses.validate.fitted import DesignRows, Fitted, Forecast, sliced
from betahat.analyses.validate.folds import splits_at_once
from betahat.analyses.validate.scores import Difference, Paired, Scores, uncertainty
from betahat.analyses.validate.splits import Splits
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.numerics.thinning import Cloud
from betahat.passes.rows import Rows

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Trial:
    """One split's results: an entry for each model, and for each pair of models."""

    n_train: int
    scores: tuple[Scores, ...]
    pairs: dict[Pair, Paired]


@dataclass(frozen=True, eq=False)
class Scoreboard:
    trials: tuple[Trial, ...]
    dependent: bool
    """Whether a split holds out groups or periods, whose rows are not independent."""
    cloud: Cloud | None = None
    """The first model's predictions, as x, and the actual values."""

    @cached_property
    def scores(self) -> tuple[Scores, ...]:
        """Each model's, pooled over all held-out rows."""
        by_model = zip(*(trial.scores for trial in self.trials), strict=True)
        return tuple(reduce(Scores.merge, own) for own in by_model)

    def merge(self, other: Self) -> Self:
        """With a further repeat, whose rows the cloud does not need again."""
        return replace(self, trials=self.trials + other.trials)

    def difference(self, before: int, after: int) -> Difference:
        if before > after:
            found = self.difference(after, before)
            return replace(found, rmse_before=found.rmse_after, rmse_after=found.rmse_before)
        pairs = [trial.pairs[before, after] for trial in self.trials]
        return Difference.of(pairs, dependent=self.dependent)

    def rmse_std_error(self, model: int = 0) -> float:
        squares = [trial.scores[model].errors.squared for trial in self.trials]
        rmse = self.scores[model].rmse
        return uncertainty(squares, dependent=self.dependent)[0] / (2 * rmse) if rmse else 0.0

    def notes(self, model: int = 0) -> list[Note]:
        scores = self.scores[model]
        if not scores.n_unpredicted:
            return []
        causes = [
            Text(f"validation.cause_{cause}", subject=subject, count=count)
            for (cause, subject), count in scores.causes.most_common()
        ]
        if rest := scores.n_unpredicted - scores.causes.total():
            causes.append(Text("validation.cause_domain", count=rest))
        values = {"count": scores.n_unpredicted, "total": scores.n_test, "causes": some(causes)}
        about = tuple(subject for _, subject in scores.causes if subject)[:100]
        return [Note("unpredicted_rows", Text("validation.unpredicted", **values), about)]


def score(
    rows: Rows,
    splits: Splits,
    models: Sequence[Iterable[Fitted]],
    pairs: Sequence[Pair] | None = None,
    *,
    original: bool = False,
    plotted: bool = False,
) -> Scoreboard:
    """Each model has a fit for each split. `pairs`, by default all, are compared row by row.

    A pair is compared in the original units if its responses differ, or if `original` says so.
    """
    pairs = list(combinations(range(len(models)), 2)) if pairs is None else pairs
    trials: list[Trial] = []
    cloud = None
    for batch in _batches(zip(*models, strict=True)):
        responses = [fitted.design.formula.response for fitted in batch[0]]
        units = {(a, b): original or responses[a] != responses[b] for a, b in pairs}
        found, points = rows.reduce(partial(_try, splits, len(trials), batch, units, plotted))
        cloud = cloud.merge(points) if cloud and points else cloud or points
        for fits, state in zip(batch, found, strict=True):
            nothing = (Scores(),) * len(fits), dict.fromkeys(pairs, Paired())
            trials.append(Trial(fits[0].solution.nobs, *(state or nothing)))
    return Scoreboard(tuple(trials), splits.scheme.column is not None, cloud)


def _batches(splits: Iterable[tuple[Fitted, ...]]) -> Iterator[list[tuple[Fitted, ...]]]:
    """As many splits for one pass as memory allows."""
    batch: list[tuple[Fitted, ...]] = []
    room = 1.0
    for fits in splits:
        batch.append(fits)
        room -= sum(1 / splits_at_once(fitted.design) for fitted in fits)
        if room <= 0:
            yield batch
            batch, room = [], 1.0
    if batch:
        yield batch


def _try(
    splits: Splits,
    first: int,
    batch: Sequence[Sequence[Fitted]],
    pairs: Mapping[Pair, bool],
    plotted: bool,
    frame: Frame,
) -> tuple[tuple[Any, ...], Cloud | None]:
    frame, parts = splits.sort(frame, range(first + 1, first + 1 + len(batch)))
    # A design that serves several splits is built once for the rows of all of them.
    uses = Counter(design for fits in batch for design in {fitted.design for fitted in fits})
    states: list[Any] = []
    shown: list[Forecast] = []
    with np.errstate(all="ignore"):
        built = {design: DesignRows.of(design, frame) for design, n in uses.items() if n > 1}
        for fits, part in zip(batch, parts, strict=True):
            if part.start == part.stop:
                states.append(None)
                continue
            own = frame if len(parts) == 1 else sliced(frame, part)
            forecasts = [
                f.forecast(
                    built[f.design][part] if f.design in built else DesignRows.of(f.design, own)
                )
                for f in fits
            ]
            paired = {
                (a, b): Paired.of(forecasts[a], forecasts[b], original=original)
                for (a, b), original in pairs.items()
            }
            states.append((tuple(map(Scores.of, forecasts)), paired))
            shown.append(forecasts[0])
    return tuple(states), _cloud(frame, shown) if plotted and shown else None


def _cloud(frame: Frame, forecasts: Sequence[Forecast]) -> Cloud:
    predicted = np.concatenate([forecast.predicted for forecast in forecasts])
    actual = np.concatenate([forecast.actual for forecast in forecasts])
    return Cloud.of(frame.positions, predicted, actual, np.abs(actual - predicted))
