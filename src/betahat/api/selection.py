"""`select`: a search among a formula's terms, and what it was worth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from betahat.analyses.select import stability as resampling
from betahat.analyses.select.chosen import Pool
from betahat.analyses.select.coding import Terms
from betahat.analyses.select.plan import ENTER, REMOVE, Plan, find_terms
from betahat.analyses.select.subsets import require_few
from betahat.analyses.select.validation import Procedure, SearchValidation, cross_validate, hold_out
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.scheme import Scheme
from betahat.api.inputs import prepare
from betahat.errors import BetahatError, FormulaError, Note, OptionError
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.passes.rows import Rows
from betahat.results.base import PlottedResult
from betahat.results.fit import Fit
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.plots import Figure
    from betahat.tables import Document


class Selection(PlottedResult):
    """The search is done at once. Whatever repeats it waits until it is asked for."""

    def __init__(
        self,
        procedure: Procedure,
        pool: Pool,
        origin: Origin,
        on_held_rows: Callable[[Terms], SearchValidation] | None,
        resamples: int | None,
    ) -> None:
        self.origin = origin
        self._procedure, self._pool = procedure, pool
        self._on_held_rows, self._resamples = on_held_rows, resamples
        self._search = procedure.search(pool.rows, pool.candidates)
        self._path = self._search.path()
        record = {
            "method": procedure.plan.method,
            "criterion": procedure.plan.criterion,
            "candidates": pool.candidates.design.formula.text,
            "path": ", ".join("+-"[s.action == "drop"] + s.term for s in self._path.steps),
        }
        model = pool.fit(self._path.terms, record)
        self.fit = Fit(model, replace(origin, command="fit", holder="select"))

    @property
    def selected(self) -> list[str]:
        return self._pool.candidates.labels(self._path.terms)

    @property
    def discarded(self) -> list[str]:
        candidates = self._pool.candidates
        return candidates.labels(candidates.everything - self._path.terms)

    @property
    def steps(self) -> Any:
        """A row per step: its action and term, and the score and coefficients after it."""
        names = ("action", "term", "score", "coefficients")
        return self._table({n: [getattr(step, n) for step in self._path.steps] for n in names})

    def subsets(self) -> Any:
        """A row per number of coefficients: the subset of least RSS, with its score."""
        best, candidates = self._search.best_of_each_size(), self._pool.candidates
        return self._table(
            {
                "coefficients": [standing.whole.rank for standing in best],
                "terms": [" + ".join(candidates.labels(s.whole.terms)) for s in best],
                "rss": [standing.whole.rss for standing in best],
                "score": [self._search.score(standing) for standing in best],
            }
        )

    @property
    def cross_validation(self) -> dict[str, Any] | None:
        """The error of the whole search, repeated inside each fold, beside the full model's."""
        return self._validation.content() if self._validation and not self._on_held_rows else None

    @property
    def holdout(self) -> dict[str, Any] | None:
        """The same on the held-out rows, for a search with `holdout`."""
        return self._validation.content() if self._validation and self._on_held_rows else None

    @property
    def stability(self) -> Any:
        """A row per term with the share of the resamples that chose it, if any were asked for."""
        if self._stability is None:
            return None
        return self._table({"term": self._labels, "share": list(self._stability.shares)})

    @property
    def notes(self) -> Sequence[Note]:
        notes = [*self.fit.notes, *self._pool.doubts(self.fit.model)]
        trial = self._trial
        notes += trial.notes if isinstance(trial, SearchValidation) else [trial]
        return [*notes, *(self._stability.notes if self._stability else ())]

    def figure(self) -> "Figure":
        """The path as data, which `betahat.plots` renders."""
        from betahat.analyses.select.figure import path_figure

        return path_figure(self._path, self._search.plan)

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        search, path, stability = self._search, self._path, None
        if self._stability:
            shares = zip(self._labels, self._stability.shares, strict=True)
            terms = [{"term": term, "share": share} for term, share in shares]
            stability = {"resamples": self._stability.resamples, "terms": terms}
        return {
            "formula": search.candidates.design.formula.text,
            "method": search.plan.method,
            "criterion": search.plan.criterion,
            "keep": search.candidates.labels(search.kept),
            "selected": self.selected,
            "discarded": self.discarded,
            "start_score": path.start_score,
            "score": path.score,
            "steps": path.steps,
            "fit": self.fit.to_dict(lang),
            "cross_validation": self.cross_validation,
            "holdout": self.holdout,
            "stability": stability,
        }

    def document(self) -> "Document":
        from betahat.analyses.select.document import selection_document

        parts = self._search, self._path, self._validation, self._stability
        return selection_document(*parts, self.fit.model, self.notes)

    def _table(self, columns: Mapping[str, Any]) -> Any:
        return self._pool.rows.source.table(columns)

    @property
    def _labels(self) -> list[str]:
        return self._pool.candidates.labels(self._pool.candidates.everything)

    @property
    def _validation(self) -> SearchValidation | None:
        return self._trial if isinstance(self._trial, SearchValidation) else None

    @cached_property
    def _trial(self) -> SearchValidation | Note:
        # Rows that changed since the search are refused here, and not taken for a failed fold.
        self.fit.model.reduce(bool)
        if self._on_held_rows:
            return self._on_held_rows(self._path.terms)
        try:
            return cross_validate(self._procedure, self._pool)
        except BetahatError as error:
            return Note("not_validated", Text("selection.not_validated", problem=error.text))

    @cached_property
    def _stability(self) -> resampling.Stability | None:
        if self._resamples is None:
            return None
        self.fit.model.reduce(bool)
        return resampling.stability(self._procedure, self._pool, self._resamples)


def select(
    formula: str,
    data: Any,
    method: str = "forward",
    criterion: str = "aic",
    *,
    keep: str | Iterable[str] | None = None,
    enter: float = ENTER,
    remove: float = REMOVE,
    holdout: float | None = None,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    stability: int | None = None,
    **options: Any,
) -> Selection:
    """Choose among the terms of `formula`. The result has the `.steps` and the chosen `.fit`.

    method: `forward`, `backward`, `both` or `best` (the best subset).
    criterion: `aic`, `aicc`, `bic`, `mse`, `adj_r2`, `cp`, `cv`, or `p` with `enter` and `remove`.
    keep: terms that every model holds.
    holdout: the share of the rows that the search and the fit do not see, and are scored on.
    folds, seed, group, time: how rows are held out, as in `validate`.
    stability: the number of resamples on which to repeat the search.

    The other options are those of `ols`.
    """
    plan, kept = Plan(method, criterion, enter=enter, remove=remove), _listed(keep)
    if holdout is not None and folds is not None and criterion != "cv":
        raise OptionError(Text("selection.folds_with_holdout"))
    if stability is not None:
        resampling.check_resamples(stability)
    folding = Scheme(folds=folds, seed=seed, group=group, time=time)
    own: dict[str, Any] = {"method": method, "criterion": criterion, "keep": kept or None}
    if criterion == "p":
        own |= {"enter": enter, "remove": remove}
    own |= {**vars(folding), "holdout": holdout, "stability": stability}
    split = None if holdout is None else replace(folding, folds=None, holdout=holdout)
    job = prepare("select", [formula], data, options, **own)
    source = job.data.source
    folding = folding.spelled_as_in(source)
    rows = Rows.of(job.data, folding.bind(formula, source, job.bind))
    terms = rows.recipe.formula.terms
    if not terms:
        raise FormulaError(Text("selection.no_candidates"))
    plan = replace(plan, keep=find_terms(kept, rows.recipe.formula, source.names))
    if method == "best":
        require_few(len(terms) - len(plan.keep))
    on_held_rows = None
    if split is not None:
        splits = splitting.plan(rows, split.spelled_as_in(source))
        on_held_rows, rows = partial(hold_out, rows, splits), rows.within(splits.training(0))
    pool = Pool.of(rows)
    if split is None and (folds is not None or folding.column is not None):
        # Folds that cannot be made are the user's error, so they are refused now.
        splitting.plan(pool.rows, folding, pool.tally)
    return Selection(Procedure(plan, folding), pool, job.origin, on_held_rows, stability)


def _listed(keep: Any) -> list[str]:
    if keep is None:
        return []
    terms = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(isinstance(term, str) for term in terms):
        raise OptionError(Text("selection.bad_keep", value=str(keep)))
    return terms
