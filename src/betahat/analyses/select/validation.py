"""The whole search put to the test: repeated in folds or resamples, or judged on held-out rows."""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.result import Analysis
from betahat.analyses.select.coding import Terms
from betahat.analyses.select.search import Search
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.document import scheme_fact, scores_table
from betahat.analyses.validate.evaluation import scheme_notes
from betahat.analyses.validate.folds import SplitFit, require_room, with_smearing
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Difference
from betahat.analyses.validate.scoring import HeldOutScores, score
from betahat.analyses.validate.splits import Splits
from betahat.errors import BetahatError, Note
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.passes.rows import Rows
from betahat.passes.threads import blas
from betahat.results.fit import Fit
from betahat.results.origin import Origin
from betahat.tables import Block, Fact, Paragraph, estimate


@dataclass(frozen=True, eq=False)
class SearchValidation:
    """The first model of `held_out` is the search's. The second, if any, had no search."""

    scheme: Scheme
    held_out: HeldOutScores
    remarks: Sequence[Note]
    """The notes other than that on the rows which the search's model could not predict."""

    @property
    def fact(self) -> Fact:
        return scheme_fact(self.scheme, len(self.held_out.splits))

    @property
    def difference(self) -> Difference | None:
        """From the second model to the search's."""
        return self.held_out.difference(1, 0) if len(self.held_out.scores) > 1 else None

    def content(self) -> dict[str, Any]:
        difference = self.difference
        return {
            "scheme": self.scheme.name,
            "folds": len(self.held_out.splits) if self.scheme.holdout is None else None,
            "seed": self.scheme.used_seed,
            **self.held_out.content(),
            "full_model": difference and self.held_out.content(1),
            "difference": difference and difference.change,
            "difference_std_error": difference and difference.std_error,
            "verdict": difference and difference.verdict,
        }

    def blocks(self, subject: str, names: Sequence[Text]) -> Iterator[Block]:
        """The scores of the models with these `names`, and the verdict in `subject`'s words."""
        scores, said = self.held_out.scores, []
        lines = [*zip(names, (own.errors for own in scores), strict=False)]
        lines.append((Text("validation.baseline"), scores[0].baseline))
        title = "trial_folds" if self.scheme.holdout is None else "trial_holdout"
        yield scores_table(lines, Text(f"selection.{title}"))
        if (difference := self.difference) and math.isfinite(difference.change):
            before, after = estimate(difference.before), estimate(difference.after)
            said.append(Text(f"{subject}.{difference.verdict}", before=before, after=after))
        if scores[0].errors.value > scores[0].baseline.value * (1 + 1e-9):
            said.append(Text("selection.worse_than_mean"))
        if said:
            yield Paragraph(said)


class SearchResult(Analysis):
    """A search is done at once. Whatever repeats it waits until it is asked for."""

    fit: Fit

    @abstractmethod
    def _validate(self) -> SearchValidation: ...

    @property
    def cross_validation(self) -> dict[str, Any] | None:
        """The error of the whole search, repeated inside each fold, beside that without it."""
        found = self._validation
        return found.content() if found and found.scheme.holdout is None else None

    @property
    def _validation(self) -> SearchValidation | None:
        return None if isinstance(self._validated, Note) else self._validated

    @property
    def _validation_notes(self) -> list[Note]:
        found = self._validated
        return [found] if isinstance(found, Note) else [*found.held_out.notes(), *found.remarks]

    @cached_property
    def _validated(self) -> SearchValidation | Note:
        # Rows that changed since the search are refused here, and not taken for a failed fold.
        self.fit.model.reduce(bool)
        try:
            return self._validate()
        except BetahatError as error:
            return Note("not_validated", Text("selection.not_validated", problem=error.text))


@blas.single_threaded()
def cross_validate(search: Search) -> SearchValidation:
    """Each fold is predicted by the model that the search finds in the other folds alone."""
    require_room(search.design)
    rows, splits = search.rows, splitting.plan(search.rows, search.folding, search.tally)

    def chosen(repeats: Iterable[Search]) -> Iterator[SplitFit]:
        for split, repeat in enumerate(repeats):
            progress.report(Text("selection.repeating"), split / len(splits))
            yield repeat.split_fit(repeat.path().terms)

    fewest = min(np.count_nonzero(splits.training(split)) for split in range(len(splits)))
    if search.full_rank() >= fewest:
        return _validate(rows, splits, [chosen(search.in_splits(splits))])
    repeats, again = tee(search.in_splits(splits))
    full = (repeat.split_fit(search.design.everything) for repeat in again)
    return _validate(rows, splits, [chosen(repeats), full])


def hold_out(rows: Rows, splits: Splits, search: Search, terms: Terms) -> SearchValidation:
    """`search` chose `terms` on the training rows of the only split of `rows`."""
    models = [terms, search.design.everything][: 1 + (search.full_rank() < search.tally.used)]
    return _validate(rows, splits, [[search.split_fit(each)] for each in models])


def searched_rows(rows: Rows, origin: Origin) -> Rows:
    """The training rows of a search that was given a `holdout`."""
    options = dict(origin.options)
    if "unit" in options or "time" not in options:
        options["time"] = origin.trend or "none"
    scheme = Scheme.of({name: options.get(name) for name in ("holdout", "seed", "group", "time")})
    scheme = scheme.spelled_as_in(rows.source).suited_to(rows)
    return rows.within(splitting.plan(rows.estimator.usable_rows(rows), scheme).training(0))


def _validate(rows: Rows, splits: Splits, models: list[Iterable[SplitFit]]) -> SearchValidation:
    held_out = score(rows, splits, [with_smearing(rows, splits, fits) for fits in models])
    notes = scheme_notes(rows, splits.scheme)
    if len(models) == 1:
        notes.append(Note("no_full_model", Text("selection.no_full_model")))
    elif held_out.scores[1].n_unpredicted > held_out.scores[0].n_unpredicted:
        lost = held_out.notes(1)[0]
        notes.append(replace(lost, text=Text("selection.in_full_model", problem=lost.text)))
    return SearchValidation(splits.scheme, held_out, notes)


@dataclass(frozen=True, eq=False)
class Stability:
    resamples: int
    """Those in which the search came to an end."""
    shares: Sequence[dict[str, Any]]
    """Each `term` of the formula, with its `share`."""
    notes: tuple[Note, ...]


@blas.single_threaded()
def resample(search: Search, count: int) -> Stability:
    """How often the search chooses each term, over resamples of the rows.

    They are drawn without replacement, as a bootstrap's repeated rows make noise look like signal.
    """
    chosen: Counter[int] = Counter()
    problems: list[Text] = []
    for done, start in enumerate(search.in_resamples(int(search.folding.seed or 0), count)):
        progress.report(Text("selection.resampling"), done / count)
        try:
            chosen.update(start().path().terms)
        except BetahatError as error:
            problems.append(error.text)
    notes, done = [], count - len(problems)
    if problems:
        values = {"count": len(problems), "total": count, "problem": problems[0]}
        notes.append(Note("resamples_failed", Text("selection.resamples_failed", **values)))
    terms = enumerate(search.design.formula.terms)
    shares = [{"term": term.label, "share": chosen[i] / (done or np.nan)} for i, term in terms]
    return Stability(done, shares, tuple(notes))
