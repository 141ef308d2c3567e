"""Changes to a formula that lower its cross-validated error by more than noise would."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from betahat import progress
from betahat.analyses.suggest.candidates import (
    COSTLY_SHARE,
    Candidate,
    costly_columns,
    predictor_changes,
    response_changes,
)
from betahat.analyses.suggest.probing import Sample
from betahat.analyses.validate.folds import SplitFit, fit_splits, splits_at_once, with_smearing
from betahat.analyses.validate.scores import Difference
from betahat.analyses.validate.scoring import score
from betahat.analyses.validate.splits import Splits
from betahat.errors import BetahatError, DataError, Note
from betahat.formula import read_formula
from betahat.messages import Text
from betahat.model.model import Model
from betahat.passes.threads import steady_blas

# Curves and interactions that are cross-validated: fewer where the design has many cells.
_FINALISTS, _FEWER_FINALISTS, _MANY_CELLS = 16, 6, 2_000_000
_LEAST_GAIN = 0.001
# The standard errors that a gain must exceed, with and without the residuals' support.
_CONFIRMED, _UNAIDED = 1.0, 3.0
# The two-sided p-value below which a gain recurs from period to period.
_BY_PERIOD = 0.1
# The share of the held-out rows that a change may make unpredictable.
_MOST_LOST = 0.01


@dataclass(frozen=True, eq=False)
class Suggestion:
    candidate: Candidate
    difference: Difference


def suggest_changes(
    model: Model, splits: Splits, present: Sequence[SplitFit]
) -> tuple[list[Suggestion], list[Note]]:
    """Against the model's `present` fits, best first; and notes on some of the other changes."""
    gains, notes = [], []
    for suggestion in _try(model, splits, present, _candidates(model)):
        if isinstance(suggestion, Note):
            notes.append(suggestion)
        elif _is_beyond_noise(suggestion, dependent=splits.scheme.column is not None):
            gains.append(suggestion)
        elif suggestion.candidate.kind == "drop" and suggestion.difference.verdict != "worse":
            (name,) = about = suggestion.candidate.columns
            text = Text("suggest.costly", column=name, gaps=model.tally.gaps[name])
            notes.append(Note("costly_column", text, about))
    return _best_by_subject(gains, model.nobs), notes


def _candidates(model: Model) -> list[Candidate]:
    if model.estimate.is_perfect:
        return []
    is_large = model.nobs * model.design.width > _MANY_CELLS
    with steady_blas(model.design.width):
        sample = Sample.of(model)
        finalists = predictor_changes(model, sample)[: _FEWER_FINALISTS if is_large else _FINALISTS]
        responses = list(response_changes(model, sample))
    if sample.size < model.nobs:
        # Among so many rows, a scale that predicts better shows in the residuals too.
        responses = [candidate for candidate in responses if candidate.is_indicated]
    return [*finalists, *responses, *costly_columns(model)]


def _try(
    model: Model, splits: Splits, present: Sequence[SplitFit], candidates: Sequence[Candidate]
) -> Iterator[Suggestion | Note]:
    """Each candidate against the model as it is, on the model's own held-out rows."""
    step = max(1, splits_at_once(model.design) // len(splits) - 1)
    for start in range(0, len(candidates), step):
        fitted = []
        for done, candidate in enumerate(candidates[start : start + step], start):
            progress.report(Text("suggest.trying"), done / len(candidates))
            try:
                if fits := _fit(model, splits, candidate):
                    fitted.append((candidate, fits))
            except BetahatError as error:
                yield candidate.unfitted(error)
        pairs = [(0, i) for i in range(1, len(fitted) + 1)]
        held_out = score(model.training_rows, splits, [present, *(f for _, f in fitted)], pairs)
        before = held_out.scores[0]
        for i, (candidate, _) in enumerate(fitted, 1):
            lost = held_out.scores[i].n_unpredicted - before.n_unpredicted
            if lost > _MOST_LOST * before.n_test:
                yield candidate.unjudged(held_out.notes(i)[0])
            else:
                yield Suggestion(candidate, held_out.difference(0, i))


def _fit(model: Model, splits: Splits, candidate: Candidate) -> list[SplitFit]:
    """A fit for each split, or none where dropping a column would bring too few rows back."""
    rows = model.training_rows
    formula = read_formula(candidate.formula, tuple(rows.source.names))
    rows = rows.with_recipe(replace(rows.recipe, formula=formula))
    if candidate.kind != "drop":
        rows = rows.knowing(model.tally)
    elif rows.tally().used < (1 + COSTLY_SHARE) * model.tally.used:
        return []
    else:
        splits = splits.widened(rows)
    fits = list(with_smearing(rows, splits, fit_splits(rows, splits)))
    for split, fitted in enumerate(fits, 1):
        if fitted.estimate.df_resid < 1:
            counts = {"rows": fitted.estimate.nobs, "count": fitted.design.width}
            raise DataError(Text("validation.too_few_training", split=split, **counts))
    return fits


def _is_beyond_noise(suggestion: Suggestion, *, dependent: bool) -> bool:
    """The residuals' tests take rows as independent. Where they are not, folds must show more."""
    found = suggestion.difference
    if found.p_by_period < _BY_PERIOD:
        return -found.change > _LEAST_GAIN * found.before
    errors = _CONFIRMED if suggestion.candidate.is_indicated else _UNAIDED
    bars = errors * found.std_error, _LEAST_GAIN * found.before, found.margin * dependent
    return all(-found.change > bar for bar in bars)


def _best_by_subject(gains: Sequence[Suggestion], nobs: int) -> list[Suggestion]:
    """One change for each subject. Of two that predict about equally well, the plainer wins."""

    def cost(suggestion: Suggestion) -> float:
        return suggestion.difference.ratio * math.exp(suggestion.candidate.evidence.df / nobs)

    best: dict[tuple[bool, tuple[str, ...]], Suggestion] = {}
    for suggestion in sorted(gains, key=cost):
        candidate = suggestion.candidate
        best.setdefault((candidate.kind == "drop", candidate.columns), suggestion)
    return sorted(best.values(), key=lambda suggestion: suggestion.difference.ratio)
