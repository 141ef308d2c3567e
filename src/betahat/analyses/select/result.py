"""What `select` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.analyses.select import stability as resampling
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import start_search
from betahat.analyses.select.validation import SearchValidation, cross_validate, hold_out
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.scheme import Scheme
from betahat.errors import BetahatError, FormulaError, Note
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
        rows: Rows,
        plan: Plan,
        folding: Scheme,
        holdout: float | None,
        resamples: int | None,
        origin: Origin,
    ) -> None:
        if not rows.recipe.formula.terms:
            raise FormulaError(Text("selection.no_candidates"))
        self.origin, self._rows, self._resamples, self._split = origin, rows, resamples, None
        folding = folding.suited_to(rows.recipe)
        if holdout is not None:
            self._split = splitting.plan(rows, replace(folding, folds=None, holdout=holdout))
            rows = rows.within(self._split.training(0))
            origin = replace(origin, trend=folding.time if folding.follows_trend else None)
        self._search = search = start_search(rows, plan, folding)
        if holdout is None and (folding.folds or (folding.column and not folding.follows_trend)):
            # Folds that cannot be made are the user's error, so they are refused now.
            splitting.plan(search.rows, folding, search.tally)
        self._design, self._path = search.design, search.path()
        record = {
            "method": plan.method,
            "criterion": plan.criterion,
            "candidates": self._design.formula.text,
            "path": ", ".join("+-"[s.action == "drop"] + s.term for s in self._path.steps),
        }
        model = search.fit(self._path.terms, record)
        self.fit = Fit(model, replace(origin, command="fit", holder="select"))

    @property
    def selected(self) -> list[str]:
        return self._design.labels(self._path.terms)

    @property
    def discarded(self) -> list[str]:
        return self._design.labels(self._design.everything - self._path.terms)

    @cached_property
    def left_out(self) -> list[dict[str, Any]]:
        """For each discarded term, its test if it alone were added to the chosen model."""
        from betahat.analyses.select.left_out import left_out_tests

        return list(left_out_tests(self._search, self._path.terms))

    @property
    def steps(self) -> Any:
        """A row per step: its action and term, and the score and coefficients after it."""
        names = ("action", "term", "score", "coefficients")
        return self._table({n: [getattr(step, n) for step in self._path.steps] for n in names})

    def subsets(self) -> Any:
        """A row per number of coefficients: the subset that fits best, with its score."""
        rows = [
            {"coefficients": model.rank, "terms": " + ".join(self._design.labels(model.terms))}
            | {**model.closeness(), "score": model.score()}
            for model in self._search.best_of_each_size()
        ]
        return self._table({name: [row[name] for row in rows] for name in rows[0]})

    @property
    def cross_validation(self) -> dict[str, Any] | None:
        """The error of the whole search, repeated inside each fold, beside the full model's."""
        return self._validation.content() if self._validation and not self._split else None

    @property
    def holdout(self) -> dict[str, Any] | None:
        """The same on the held-out rows, for a search with `holdout`."""
        return self._validation.content() if self._validation and self._split else None

    @property
    def stability(self) -> Any:
        """A row per term with the share of the resamples that chose it, if any were asked for."""
        if self._stability is None:
            return None
        return self._table({"term": self._labels, "share": list(self._stability.shares)})

    @property
    def notes(self) -> Sequence[Note]:
        notes = [*self.fit.notes, *self._doubts()]
        validated = self._validated
        notes += validated.notes if isinstance(validated, SearchValidation) else [validated]
        return [*notes, *(self._stability.notes if self._stability else ())]

    def figure(self) -> "Figure":
        """The path as data, which `betahat.plots` renders."""
        from betahat.analyses.select.figure import path_figure

        return path_figure(
            self._path, self._search.plan, self._search.criterion_label(self.fit.model)
        )

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        search, path, stability = self._search, self._path, None
        if self._stability:
            shares = zip(self._labels, self._stability.shares, strict=True)
            terms = [{"term": term, "share": share} for term, share in shares]
            stability = {"resamples": self._stability.resamples, "terms": terms}
        return {
            "formula": self._design.formula.text,
            "method": search.plan.method,
            "criterion": search.plan.criterion,
            "keep": self._design.labels(search.kept),
            "selected": self.selected,
            "discarded": self.discarded,
            "left_out": self.left_out,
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
        return selection_document(*parts, self.left_out, self.fit.model, self.notes)

    def _doubts(self) -> Iterator[Note]:
        """What the search could not take into account."""
        model = self.fit.model
        if self._design.width >= model.nobs and model.linear.rank > model.estimate.df_resid:
            text = Text("selection.saturated", count=model.linear.rank, rows=model.nobs)
            yield Note("saturated", text)
        if model.covariance.kind != "classical":
            yield Note("classical_search", Text("selection.classical_search"))

    def _table(self, columns: Mapping[str, Any]) -> Any:
        return self._rows.source.table(columns)

    @property
    def _labels(self) -> list[str]:
        return self._design.labels(self._design.everything)

    @property
    def _validation(self) -> SearchValidation | None:
        return self._validated if isinstance(self._validated, SearchValidation) else None

    @cached_property
    def _validated(self) -> SearchValidation | Note:
        # Rows that changed since the search are refused here, and not taken for a failed fold.
        self.fit.model.reduce(bool)
        if self._split:
            return hold_out(self._rows, self._split, self._search, self._path.terms)
        try:
            return cross_validate(self._search)
        except BetahatError as error:
            return Note("not_validated", Text("selection.not_validated", problem=error.text))

    @cached_property
    def _stability(self) -> resampling.Stability | None:
        if self._resamples is None:
            return None
        self.fit.model.reduce(bool)
        return resampling.stability(self._search, self._resamples)
