"""A search from its start to the terms that it chooses."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from betahat import progress
from betahat.analyses.select.coding import CandidateDesign, Terms, among
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.refits import Refits
from betahat.analyses.select.stepwise import Action, Stepwise, Submodel
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.folds import SplitFit, refit
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import measure_of
from betahat.design.design import Design
from betahat.design.screening import Tally
from betahat.errors import DataError, Note, OptionError
from betahat.formula.expressions import quote
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.estimate import Estimate
from betahat.model.estimator import overridable, unavailable
from betahat.model.fitting import model_of
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Mask
from betahat.passes.rows import Rows
from betahat.passes.threads import blas

# As many distinct rows as a bootstrap sample has.
_RESAMPLED_SHARE = 0.632
_ROWS_AT_ONCE = 1 << 20
# The best subset takes a fit for each subset of the terms.
_MOST_TERMS_REFITTED = 12

ACTIONS: dict[str, tuple[Action, ...]] = {
    "forward": ("add",),
    "backward": ("drop",),
    "both": ("drop", "add"),
}


@dataclass(frozen=True)
class SearchStep:
    """`score` is the criterion after the step; for the criterion `p`, the step's p-value."""

    action: Action
    term: str
    score: float
    coefficients: int


@dataclass(frozen=True)
class SearchPath:
    start_score: float
    start_coefficients: int
    steps: Sequence[SearchStep]
    terms: Terms
    """Those of the model at its end."""

    @property
    def score(self) -> float:
        return self.steps[-1].score if self.steps else self.start_score


@dataclass(frozen=True, eq=False)
class Search:
    """A search on some rows, by refits. An estimator that has a quicker way gives a subclass.

    It makes many small calls of BLAS, in which more threads would only wait for one another.
    """

    plan: Plan
    folding: Scheme
    """The folds of the criterion `cv`, and of the search's own validation."""
    rows: Rows
    design: CandidateDesign
    tally: Tally
    notes: Sequence[Note]
    """From learning the design."""

    @cached_property
    def kept(self) -> Terms:
        return self.design.closure(self.plan.keep)

    def criterion_label(self, model: Model) -> Text:
        """`model` is the one that it chose."""
        is_deviance = self.plan.criterion == "cv" and measure_of(model.estimate) == "deviance"
        return Text(f"selection.criterion_{self.plan.criterion}{'_deviance' * is_deviance}")

    @blas.single_threaded()
    def path(self) -> SearchPath:
        """The path to the best subset is its terms, in the order of their use."""
        method, stepwise = self.plan.method, Stepwise(self.plan, self.design)
        start = self.submodel(self.design.everything if method == "backward" else self.kept)
        if method == "best":
            moves = stepwise.climb(start, self.best())
        else:
            moves = stepwise.walk(start, ACTIONS[method])
        steps, end = [], start
        for move, end in moves:
            label = self.design.formula.terms[move.term].label
            score = move.merit if self.plan.criterion == "p" else end.score()
            steps.append(SearchStep(move.action, label, score, end.rank))
        return SearchPath(start.score(), start.rank, steps, end.terms)

    def submodel(self, terms: Terms) -> Submodel:
        """One that a search starts from, which the rows must be able to support."""
        found = self._refits(terms)
        if found.failure:
            raise found.failure
        return found

    def best(self) -> Terms:
        """Cross-validation chooses only among the closest fits of each size."""
        is_cv = self.plan.criterion == "cv"
        subsets = self.best_of_each_size() if is_cv else self._contenders()
        return min(subsets, key=lambda model: model.cost()).terms

    def best_of_each_size(self) -> Sequence[Submodel]:
        """For each number of coefficients, the subset that fits best, if it beats smaller ones."""
        fitted = [m for m in map(self._refits, self._subsets()) if math.isfinite(m.log_likelihood)]
        if not fitted:
            raise self._refits.refusal(Text("selection.other_methods"))
        fitted.sort(key=lambda model: (model.rank, -model.log_likelihood))
        best = fitted[:1]
        for model in fitted:
            if model.log_likelihood > best[-1].log_likelihood + 1e-9:
                best.append(model)
        return best

    def fit(self, terms: Terms, record: Mapping[str, str]) -> Model:
        """The model of `terms`, on the rows of the search, with its `record`."""
        design = self._chosen(terms)
        discarded = [n for n in self.design.recipe.predictors if n not in design.recipe.predictors]
        if costly := [n for n in discarded if n in design.recipe.complete and self.tally.gaps[n]]:
            # As a factor, a column with value labels lost no row for a non-answer.
            columns = self.design.recipe.columns
            levels = {n for n in costly if columns[n].codes and not columns[n].answers_only}
            named = (f"I({quote(n)})" if n in levels else quote(n) for n in costly)
            record = {**record, "complete": " + ".join(named)}
        recipe = replace(design.recipe, options=replace(design.recipe.options, searched=record))
        design, required = Design(recipe, design.learned), set(recipe.required)
        gaps, imputed = (among(each, required) for each in (self.tally.gaps, self.tally.imputed))
        tally = replace(self.tally, gaps=Counter(gaps), imputed=Counter(imputed))
        rows = self.rows.with_recipe(recipe).filled(design.learned.fills).knowing(tally)
        return model_of(rows, design, *self.estimate(rows, design, tally), self.notes)

    def estimate(self, rows: Rows, design: Design, tally: Tally) -> tuple[Estimate, Tally]:
        """With the count of its own rows, as an estimator may set some aside."""
        return rows.estimator.fit(rows, design)

    def split_fit(self, terms: Terms) -> SplitFit:
        """The fit of `terms`, to predict rows that this search did not see."""
        return refit(self.rows.with_recipe(self._chosen(terms).recipe))

    def full_rank(self) -> int:
        """The number of coefficients in the model with all candidates."""
        return self._refits(self.design.everything).rank

    def in_splits(self, splits: splitting.Splits) -> Iterator["Search"]:
        """The same search on the training rows of each split."""
        return (self._on(splits.training(split)) for split in range(len(splits)))

    def in_resamples(self, seed: int, count: int) -> Iterator[Callable[[], "Search"]]:
        """What starts the same search on each resample, and may fail for it alone."""
        return (partial(self._on, drawn(seed, i, 0, self.tally.read)) for i in range(count))

    def _chosen(self, terms: Terms) -> Design:
        if (design := self.design.keeping(terms)).width:
            return design
        raise DataError(
            Text("panel.none_chosen" if design.formula.absorbed else "fitting.all_zero")
        )

    def _on(self, subset: Mask) -> "Search":
        # The subset has singletons of its own, which its search finds anew.
        rows = self.rows.with_recipe(self.rows.recipe).within(subset)
        return start_search(rows, self.plan, self.folding)

    @cached_property
    def _refits(self) -> Refits:
        criterion = self.plan.criterion
        folds = splitting.plan(self.rows, self.folding, self.tally) if criterion == "cv" else None
        return Refits(self.rows, self.design, criterion, folds, self.tally.used)

    def _contenders(self) -> Iterable[Submodel]:
        """The subsets that could win, given that none fits better than one that holds it."""
        refits, subsets, everything = self._refits, list(self._subsets()), self.design.everything
        whole = refits(everything)
        if not (refits.bounds and whole.model and whole.rank == self.design.width):
            return map(refits, subsets)
        moves = Stepwise(self.plan, self.design).walk(whole, ["drop"])
        least, found = min((end.cost() for _, end in moves), default=whole.cost()), []
        most: dict[Terms, float] = {}
        for terms in reversed(subsets):
            progress.report(Text("selection.searching_subsets"), len(most) / len(subsets))
            most[terms] = min(
                (most.get(terms | {t}, math.inf) for t in everything), default=math.inf
            )
            dropped = sum(self.design.layout[t].width for t in everything - terms)
            bound = whole.cost_after(most[terms] - whole.log_likelihood, -dropped)
            if not bound > least + 1e-9 * abs(least):
                found.append(model := refits(terms))
                most[terms] = min(most[terms], model.log_likelihood)
                least = min(least, model.cost())
        return reversed(found)

    def _subsets(self) -> Iterator[Terms]:
        """All that hold the kept terms, and the terms that their own need; the smallest first."""
        free = sorted(self.design.everything - self.kept)
        require_few(len(free), _MOST_TERMS_REFITTED)
        for size in range(len(free) + 1):
            progress.report(Text("selection.searching_subsets"), size / (len(free) + 1))
            subsets = (self.kept.union(chosen) for chosen in combinations(free, size))
            yield from (terms for terms in subsets if self.design.closure(terms) == terms)


@overridable("select")
def start_search(rows: Rows, plan: Plan, folding: Scheme) -> Search:
    if rows.recipe.formula.instruments:
        raise unavailable(rows.recipe, Text("panel.searching"), Text("panel.choose_by_design"))
    design, rows, notes = learn_candidates(rows)
    rows = rows.estimator.usable_rows(rows)
    require_rows(tally := rows.tally(), design.recipe, 1)
    return Search(plan, folding, rows.knowing(tally), design, tally, notes)


def learn_candidates(rows: Rows) -> tuple[CandidateDesign, Rows, list[Note]]:
    usual, rows, notes = learn(rows.filled({}))
    return CandidateDesign(usual.recipe, usual.learned), rows, notes


def require_few(count: int, limit: int) -> None:
    if count > limit:
        raise OptionError(Text("selection.too_many_terms", count=count, limit=limit))


def drawn(seed: int, resample: int, first: int, count: int) -> Mask:
    """Which of `count` rows from `first` on are in a resample, however they fall into blocks."""
    chance = np.random.Generator(np.random.PCG64([seed, resample]).advance(first))
    mask = np.empty(count, dtype=bool)
    for part in np.split(mask, range(_ROWS_AT_ONCE, count, _ROWS_AT_ONCE)):
        np.less(chance.random(len(part)), _RESAMPLED_SHARE, out=part)
    return mask
