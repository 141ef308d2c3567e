"""What `improve` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.analyses.improve.search import Improver
from betahat.analyses.select.validation import SearchValidation
from betahat.analyses.validate.scores import measure_of
from betahat.errors import BetahatError, Note
from betahat.lazy import cached_property
from betahat.messages import Language, Text
from betahat.model.fitting import fit_rows
from betahat.model.notes import NothingToFitError
from betahat.model.strict_json import records
from betahat.passes.rows import Rows
from betahat.results.base import Result
from betahat.results.fit import Fit
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Document


class Improvement(Result):
    """The search is done at once. Its repetition in folds waits until it is asked for."""

    def __init__(self, rows: Rows, improver: Improver, origin: Origin) -> None:
        self.origin, self._notes, forced = origin, list[Note](), {}
        try:
            self._start = fit_rows(rows)
        except NothingToFitError as error:
            forced = {"penalty": "lasso"}
            try:
                self._start = fit_rows(improver.changed(rows, rows.recipe.formula.expanded, forced))
            except BetahatError:
                raise error from None
            improver = replace(improver, given={**improver.given, **forced})
            self._notes.append(Note("started_with_lasso", Text("improve.started_with_lasso")))
        self._improver, self._found = improver, improver.search(self._start)
        self.options = {k: v for k, v in {**forced, **self._found.options}.items() if v is not None}
        model = self._found.model
        if self._found.steps:
            rows = model.training_rows
            options = replace(model.options, searched={"method": "improve"})
            model = fit_rows(rows.with_recipe(replace(rows.recipe, options=options)))
        self.fit = Fit(model, replace(origin, command="fit", holder="improve"))

    @property
    def steps(self) -> Any:
        """A row per change: its kind and reason, the formula after it, and its gain."""
        return self._start.training_rows.source.table(self._columns("en"))

    @property
    def cross_validation(self) -> dict[str, Any] | None:
        """The error of the whole search, repeated inside each fold, beside the first model's."""
        return self._validation.content() if self._validation else None

    @property
    def notes(self) -> Sequence[Note]:
        found = self._validated
        return [
            *self._notes,
            *self.fit.notes,
            *([found] if isinstance(found, Note) else found.notes),
        ]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {
            "formula": self._start.formula.text,
            "options": self.options,
            "steps": records(self._columns(lang)),
            "fit": self.fit.to_dict(lang),
            "cross_validation": self.cross_validation,
        }

    def document(self) -> "Document":
        from betahat.analyses.improve.document import improvement_document

        parts = self._start, self._found.steps, self._validation
        return improvement_document(*parts, self.fit.model, self.notes)

    def _columns(self, lang: Language) -> dict[str, list[Any]]:
        measure = measure_of(self._start.estimate)
        changes = [step.change.candidate for step in self._found.steps]
        found = [step.difference for step in self._found.steps]
        return {
            "kind": [each.kind for each in changes],
            "reason": [each.reason.render(lang) for each in changes],
            "formula": [each.formula for each in changes],
            f"{measure}_before": [each.before for each in found],
            f"{measure}_after": [each.after for each in found],
            "gain": [1 - each.after / each.before for each in found],
            "std_error": [each.std_error for each in found],
        }

    @property
    def _validation(self) -> SearchValidation | None:
        return None if isinstance(self._validated, Note) else self._validated

    @cached_property
    def _validated(self) -> SearchValidation | Note:
        # Rows that changed since the search are refused here, and not taken for a failed fold.
        self._start.reduce(bool)
        try:
            return self._improver.cross_validate(self._start)
        except BetahatError as error:
            return Note("not_validated", Text("selection.not_validated", problem=error.text))
