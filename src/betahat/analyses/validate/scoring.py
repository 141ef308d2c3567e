"""Several models, each fitted once per split, against their held-out rows in one pass."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations
from typing import Any, Self

import numpy as np

from betahat.analyses.validate.folds import SEPARATED, HeldOutPredictions, SplitFit, splits_at_once
from betahat.analyses.validate.parts import Breakdown, Pieces
from betahat.analyses.validate.scores import (
    Difference,
    PairedLosses,
    Scores,
    losses,
    measure_of,
    uncertainty,
)
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.new_rows import NewRows
from betahat.numerics.thinning import Cloud
from betahat.passes.rows import Rows
from betahat.passes.states import merge

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class SplitScores:
    """One split's results: an entry for each model, and for each pair of models."""

    n_train: int
    scores: tuple[Scores, ...]
    pairs: dict[Pair, PairedLosses]


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    splits: tuple[SplitScores, ...]
    measure: str
    """The score by which models are compared: `rmse` or `deviance`."""
    dependent: bool
    """Whether a split holds out groups or periods, whose rows are not independent."""
    cloud: Cloud | None = None
    """The first model's predictions, as x, and the actual values."""
    pieces: tuple[Pieces, ...] = ()
    """The first model's rows, for each `Breakdown` that was asked for."""
    is_forward: bool = False
    """Whether the splits are periods."""

    @cached_property
    def scores(self) -> tuple[Scores, ...]:
        """Each model's, pooled over all held-out rows."""
        by_model = zip(*(split.scores for split in self.splits), strict=True)
        return tuple(reduce(Scores.merge, own) for own in by_model)

    def merge(self, other: Self) -> Self:
        """With a further repeat, whose rows the cloud and the pieces do not need again."""
        return replace(self, splits=self.splits + other.splits)

    def difference(self, before: int, after: int) -> Difference:
        if before > after:
            found = self.difference(after, before)
            return replace(found, before=found.after, after=found.before)
        pairs = [split.pairs[before, after] for split in self.splits]
        found = Difference.of(pairs, self.measure, dependent=self.dependent)
        return found.by_period(pairs) if self.is_forward else found

    def std_error(self) -> float:
        """Of the first model's `measure`."""
        each = [split.scores[0].errors.loss for split in self.splits]
        value = self.scores[0].errors.value
        error = uncertainty(each, dependent=self.dependent)[0]
        return error if self.measure != "rmse" else error / (2 * value) if value else 0.0

    def content(self, model: int = 0) -> dict[str, Any]:
        """The scores as JSON. `n_train` is a split's, on average; `n_test` is over all splits."""
        scores = self.scores[model]
        return {
            "n_train": round(sum(split.n_train for split in self.splits) / len(self.splits)),
            "n_test": scores.n_test,
            "n_unpredicted": scores.n_unpredicted,
            **scores.errors.content(),
            "baseline": scores.baseline.content(),
            "original": scores.original and scores.original.content(),
        }

    def notes(self, model: int = 0) -> list[Note]:
        scores, notes = self.scores[model], []
        if separated := scores.causes[SEPARATED]:
            notes.append(Note("separated_scores", Text("validation.separated", count=separated)))
        if not scores.n_unpredicted:
            return notes
        causes = [
            Text(f"validation.cause_{cause}", subject=subject, count=count)
            for (cause, subject), count in scores.causes.most_common()
            if (cause, subject) != SEPARATED
        ]
        values = {"count": scores.n_unpredicted, "total": scores.n_test, "causes": some(causes)}
        about = tuple(subject for _, subject in scores.causes if subject)[:100]
        return [Note("unpredicted_rows", Text("validation.unpredicted", **values), about), *notes]


def score(
    rows: Rows,
    splits: Splits,
    models: Sequence[Iterable[SplitFit]],
    pairs: Sequence[Pair] | None = None,
    *,
    original: bool = False,
    breakdowns: Sequence[Breakdown] = (),
) -> HeldOutScores:
    """Each model has a fit for each split. `pairs`, by default all, are compared row by row.

    A pair is compared in the original units if its responses differ, or if `original` says so.
    With `breakdowns`, the first model's rows are kept for them and for its plot.
    """
    pairs = list(combinations(range(len(models)), 2)) if pairs is None else pairs
    scored: list[SplitScores] = []
    cloud: Any = None
    pieces: Any = None
    for batch in _batches(zip(*models, strict=True)):
        responses = [fitted.design.formula.response for fitted in batch[0]]
        units = {(a, b): original or responses[a] != responses[b] for a, b in pairs}
        found, points, more = rows.reduce(
            partial(_score_frame, splits, len(scored), batch, units, breakdowns)
        )
        cloud, pieces = merge(cloud, points), merge(pieces, more)
        for fits, state in zip(batch, found, strict=True):
            nothing = (Scores(),) * len(fits), dict.fromkeys(pairs, PairedLosses())
            scored.append(SplitScores(fits[0].estimate.nobs, *(state or nothing)))
    return HeldOutScores(
        tuple(scored),
        measure_of(fits[0].estimate),
        splits.scheme.column is not None,
        cloud,
        pieces or (),
        splits.is_forward,
    )


def _batches(splits: Iterable[tuple[SplitFit, ...]]) -> Iterator[list[tuple[SplitFit, ...]]]:
    """As many splits for one pass as memory allows."""
    batch: list[tuple[SplitFit, ...]] = []
    room = 1.0
    for fits in splits:
        batch.append(fits)
        room -= sum(1 / splits_at_once(fitted.design) for fitted in fits)
        if room <= 0:
            yield batch
            batch, room = [], 1.0
    if batch:
        yield batch


@np.errstate(all="ignore")
def _score_frame(
    splits: Splits,
    first: int,
    batch: Sequence[Sequence[SplitFit]],
    pairs: Mapping[Pair, bool],
    breakdowns: Sequence[Breakdown],
    frame: Frame,
) -> tuple[Any, ...]:
    order, parts = splits.divide(frame, range(first + 1, first + 1 + len(batch)))
    # A design that serves several splits is evaluated once for the rows of all of them.
    uses = Counter(design for fits in batch for design in {fitted.design for fitted in fits})
    shared = {design: NewRows(design, frame) for design, count in uses.items() if count > 1}
    matrices = {design: rows.matrix.gathered(order) for design, rows in shared.items()}

    def rows_of(design: Design, part: slice, own: Frame) -> NewRows:
        if design not in shared:
            return NewRows(design, own)
        return shared[design].take(order[part], matrices[design].take(part))

    states: list[Any] = []
    shown: list[tuple[SplitFit, HeldOutPredictions]] = []
    for fits, part in zip(batch, parts, strict=True):
        if not (size := part.stop - part.start):
            states.append(None)
            continue
        own = frame if size == frame.size else frame.take(order[part])
        found = [fitted.predict(rows_of(fitted.design, part, own)) for fitted in fits]
        paired = {}
        for pair, original in pairs.items():
            before, after = (losses(fits[i], *found[i].in_units(original)) for i in pair)
            paired[pair] = PairedLosses.of(before, after, found[pair[0]].weights)
        states.append((tuple(map(Scores.of, fits, found)), paired))
        shown += [(fits[0], found[0])] * bool(breakdowns)
    if not shown:
        return tuple(states), None, None
    (fits, first_found), frame = zip(*shown, strict=True), frame.take(order)
    predicted, actual = np.hstack([(each.predicted, each.actual) for each in first_found])
    cloud = Cloud.of(frame.positions, predicted, actual, np.abs(actual - predicted))
    return tuple(states), cloud, tuple(b.pieces(frame, fits, first_found) for b in breakdowns)
