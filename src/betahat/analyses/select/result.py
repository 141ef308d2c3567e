"""What `select` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.analyses.result import held_fits
from betahat.analyses.select.document import path_figure, selection_document
from betahat.analyses.select.left_out import left_out_tests
from betahat.analyses.select.plan import Plan
from betahat.analyses.select.search import start_search
from betahat.analyses.select.validation import (
    SearchResult,
    SearchValidation,
    Stability,
    cross_validate,
    hold_out,
    resample,
)
from betahat.analyses.validate import splits as splitting
from betahat.analyses.validate.scheme import Scheme
from betahat.errors import FormulaError, Note
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.passes.rows import Rows
from betahat.plots import Figure
from betahat.results.base import PlottedResult
from betahat.results.origin import Origin
from betahat.tables import Document


class Selection(SearchResult, PlottedResult):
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
        super().__init__(rows.source, origin)
        self._rows, self._resamples, self._split = rows, resamples, None
        folding = folding.suited_to(rows)
        if holdout is not None:
            scheme = replace(folding, folds=None, holdout=holdout)
            self._split = splitting.plan(rows.estimator.usable_rows(rows), scheme)
            # Rows that the estimator sets aside stay in, so that its fit counts and names them.
            rows = rows.within(self._split.training(0) | self._split.unused)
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
        (self.fit,) = held_fits(origin, search.fit(self._path.terms, record))

    @property
    def selected(self) -> list[str]:
        return self._design.labels(self._path.terms)

    @property
    def discarded(self) -> list[str]:
        return self._design.labels(self._design.everything - self._path.terms)

    @cached_property
    def left_out(self) -> list[dict[str, Any]]:
        """For each discarded term, its test if it alone were added to the chosen model."""
        return list(left_out_tests(self._search, self._path.terms))

    @property
    def steps(self) -> Any:
        """A row per step: its action and term, and the score and coefficients after it."""
        names = ("action", "term", "score", "coefficients")
        return self._table(list(map(vars, self._path.steps)), names)

    def subsets(self) -> Any:
        """A row per number of coefficients: the subset that fits best, with its score."""
        rows = [
            {"coefficients": model.rank, "terms": " + ".join(self._design.labels(model.terms))}
            | {**model.closeness(), "score": model.score()}
            for model in self._search.best_of_each_size()
        ]
        return self._table(rows)

    @property
    def holdout(self) -> dict[str, Any] | None:
        """As `cross_validation`, on the held-out rows of a search with `holdout`."""
        return self._validation.content() if self._validation and self._split else None

    @property
    def stability(self) -> Any:
        """A row per term with the share of the resamples that chose it, if any were asked for."""
        return self._stability and self._table(self._stability.shares)

    @property
    def notes(self) -> Sequence[Note]:
        notes = [*self.fit.notes, *self._doubts(), *self._validation_notes]
        return [*notes, *(self._stability.notes if self._stability else ())]

    def figure(self) -> Figure:
        """The path as data, which `betahat.plots` renders."""
        return path_figure(self._search, self._path, self.fit.model)

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        search, path, found = self._search, self._path, self._stability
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
            "stability": found and {"resamples": found.resamples, "terms": found.shares},
        }

    def document(self) -> Document:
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

    def _validate(self) -> SearchValidation:
        if self._split:
            return hold_out(self._rows, self._split, self._search, self._path.terms)
        return cross_validate(self._search)

    @cached_property
    def _stability(self) -> Stability | None:
        if self._resamples is None:
            return None
        self.fit.model.reduce(bool)
        return resample(self._search, self._resamples)
