"""The whole search put to the test: repeated inside each fold, or judged on held-out rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.select.candidates import Candidates
from betahat.analyses.select.chosen import Pool
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import Search
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.evaluation import holdout_content, scheme_notes
from betahat.analyses.validate.fitted import DesignRows, Fitted
from betahat.analyses.validate.folds import fit_splits, held_out_moments, refit, with_smearing
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Difference
from betahat.analyses.validate.scoring import Scoreboard, score
from betahat.analyses.validate.splits import Splits
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import Note
from betahat.messages import Text
from betahat.numerics.matrix import BlockMatrix
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import decompose
from betahat.passes.rows import Rows
from betahat.passes.threads import blas


@dataclass(frozen=True)
class Procedure:
    """A search as something to do again on other rows. `folding` serves the criterion `cv`."""

    plan: Plan
    folding: Scheme

    def search(self, rows: Rows, candidates: Candidates) -> Search:
        if self.plan.criterion != "cv":
            return Search(self.plan, candidates)
        splits = splitting.plan(rows, self.folding)
        return Search(self.plan, candidates, list(_folds(rows, splits, candidates.design)))


@dataclass(frozen=True, eq=False)
class SearchValidation:
    """The first model of `board` is the search's. The second, if any, has all candidates."""

    scheme: Scheme
    board: Scoreboard
    notes: tuple[Note, ...]

    @property
    def difference(self) -> Difference | None:
        """From the model with all candidates to the search's."""
        return self.board.difference(1, 0) if len(self.board.scores) > 1 else None

    def content(self) -> dict[str, Any]:
        difference = self.difference
        return {
            "scheme": self.scheme.name,
            "folds": len(self.board.trials) if self.scheme.holdout is None else None,
            "seed": self.scheme.used_seed,
            **holdout_content(self.board),
            "full_model": difference and holdout_content(self.board, 1),
            "difference": difference and difference.change,
            "difference_std_error": difference and difference.std_error,
            "verdict": difference and difference.verdict,
        }


@blas.single_threaded()
def cross_validate(procedure: Procedure, pool: Pool) -> SearchValidation:
    """Each fold is predicted by the model that the search finds in the other folds alone."""
    rows = pool.rows
    splits = splitting.plan(rows, procedure.folding, pool.tally)

    def chosen(fits: Iterable[Fitted]) -> Iterator[Fitted]:
        for split, fitted in enumerate(fits):
            progress.report(Text("selection.repeating"), split / len(splits))
            search = procedure.search(rows.within(splits.training(split)), _candidates(fitted))
            yield _restricted(fitted, search.path().terms)

    fewest = min(np.count_nonzero(splits.training(split)) for split in range(len(splits)))
    fits = _fit_candidates(rows, splits, pool.candidates.design)
    if pool.candidates.full.rank >= fewest:
        return _prove(rows, splits, [chosen(fits)])
    fits, again = tee(fits)
    return _prove(rows, splits, [chosen(fits), again])


def hold_out(rows: Rows, splits: Splits, terms: Terms) -> SearchValidation:
    """`terms` are those that the search chose on the training rows of the only split."""
    training = rows.within(splits.training(0))
    full = _recoded(refit(training), training)
    models = [_restricted(full, terms), *([full] if full.solution.df_resid > 0 else [])]
    return _prove(rows, splits, [[fitted] for fitted in models])


def searched_rows(rows: Rows, options: Mapping[str, Any]) -> Rows:
    """The training rows of a search that was given these options, `holdout` among them."""
    scheme = Scheme(**{name: options.get(name) for name in ("holdout", "seed", "group", "time")})
    return rows.within(splitting.plan(rows, scheme.spelled_as_in(rows.source)).training(0))


def _prove(rows: Rows, splits: Splits, models: list[Iterable[Fitted]]) -> SearchValidation:
    board = score(rows, splits, [with_smearing(rows, splits, fits) for fits in models])
    notes = [*board.notes(), *scheme_notes(rows, splits.scheme)]
    if len(models) == 1:
        notes.append(Note("no_full_model", Text("selection.no_full_model")))
    elif board.scores[1].n_unpredicted > board.scores[0].n_unpredicted:
        (lost,) = board.notes(1)
        notes.append(replace(lost, text=Text("selection.in_full_model", problem=lost.text)))
    return SearchValidation(splits.scheme, board, tuple(notes))


def _fit_candidates(rows: Rows, splits: Splits, design: CandidateDesign) -> Iterator[Fitted]:
    for split, fitted in enumerate(fit_splits(rows, splits, design)):
        shared = fitted.design is design
        yield fitted if shared else _recoded(fitted, rows.within(splits.training(split)))


def _recoded(fitted: Fitted, training: Rows) -> Fitted:
    """The same fit, with the columns that a search needs."""
    design = CandidateDesign(fitted.design.recipe, fitted.design.learned)
    if design.layout == fitted.design.layout:
        return replace(fitted, design=design)
    return replace(fitted, design=design, solution=Pool.of(training).candidates.full)


def _candidates(fitted: Fitted) -> Candidates:
    assert isinstance(fitted.design, CandidateDesign)
    return Candidates(fitted.design, fitted.solution.triangle)


def _restricted(fitted: Fitted, terms: Terms) -> Fitted:
    columns = np.zeros(fitted.design.width, dtype=bool)
    columns[: fitted.design.formula.intercept] = True
    columns[_candidates(fitted).columns(terms)] = True
    return fitted.restricted(columns)


def _folds(rows: Rows, splits: Splits, design: CandidateDesign) -> Iterator[Candidates]:
    """Each fold's training triangle with that of its held rows, in the design of the former."""
    shared: list[Moments] = []
    for split, fitted in enumerate(_fit_candidates(rows, splits, design)):
        visit = partial(_visit_held, rows.within(splits.testing(split)), fitted.design)
        if fitted.design is design:
            shared = shared or held_out_moments(rows, splits, design)
        moments = shared[split] if shared else visit(Moments.of)
        yield replace(_candidates(fitted), held=decompose(moments, visit))


def _visit_held(rows: Rows, design: Design, work: Callable[[BlockMatrix], Any]) -> Any:
    return rows.reduce(partial(_on_held, design, work))


def _on_held(design: Design, work: Callable[[BlockMatrix], Any], frame: Frame) -> Any:
    held = DesignRows.of(design, frame)
    return work(held.matrix.beside(held.response))
