"""What `improve` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.analyses.improve.search import Improver
from betahat.analyses.result import held_fits
from betahat.analyses.select.validation import SearchResult, SearchValidation
from betahat.analyses.validate.document import measure_name
from betahat.analyses.validate.evaluation import fit_if_room
from betahat.analyses.validate.scores import measure_of
from betahat.errors import BetahatError, Note
from betahat.messages import Language, Text
from betahat.model.fitting import fit_rows
from betahat.model.notes import NothingToFitError
from betahat.model.strict_json import records
from betahat.passes.rows import Rows
from betahat.results.origin import Origin
from betahat.results.reports.summary import summary_document
from betahat.tables import (
    Cell,
    Document,
    Fact,
    Facts,
    Paragraph,
    Table,
    TableColumn,
    estimate,
    headed,
    percent,
    whole,
)

# Those of the folds of all the changes that one step tries.
_FITS_HELD = 25


class Improvement(SearchResult):
    """The search is done at once. Its repetition in folds waits until it is asked for."""

    def __init__(self, rows: Rows, improver: Improver, origin: Origin) -> None:
        notes, forced = list[Note](), {}
        try:
            self._start = fit_if_room(rows, _FITS_HELD)
        except NothingToFitError as error:
            forced = {"penalty": "lasso"}
            try:
                self._start = fit_rows(improver.changed(rows, rows.recipe.formula.expanded, forced))
            except BetahatError:
                raise error from None
            improver = replace(improver, given={**improver.given, **forced})
            notes.append(Note("started_with_lasso", Text("improve.started_with_lasso")))
        self._improver, (self._found, unfitted) = improver, improver.search(self._start)
        self.options = {k: v for k, v in {**forced, **self._found.options}.items() if v is not None}
        model = self._found.model
        if self._found.steps:
            rows = model.training_rows
            options = replace(model.options, searched={"method": "improve"})
            model = fit_rows(rows.with_recipe(replace(rows.recipe, options=options)))
        super().__init__(rows.source, origin, [*notes, *unfitted])
        (self.fit,) = held_fits(origin, model)

    @property
    def steps(self) -> Any:
        """A row per change: its kind and reason, the formula after it, and its gain."""
        return self.source.table(self._columns("en"))

    @property
    def notes(self) -> Sequence[Note]:
        return [*self._notes, *self.fit.notes, *self._validation_notes]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {
            "formula": self._start.formula.text,
            "options": self.options,
            "steps": records(self._columns(lang)),
            "fit": self.fit.to_dict(lang),
            "cross_validation": self.cross_validation,
        }

    def document(self) -> Document:
        start, validation = self._start.formula, self._validation
        facts = [Fact(Text("improve.start"), start.text, key="formula")]
        names = Text("improve.searched"), Text("improve.start")
        blocks = [
            Facts([*facts, validation.fact] if validation else facts, key="search"),
            self._steps_table() if self._found.steps else Paragraph(Text("improve.nothing")),
            *(validation.blocks("improve", names) if validation else ()),
            *summary_document(self.fit.model, self.notes).blocks,
        ]
        return Document(Text("improve.title", response=start.response.label), blocks)

    def _steps_table(self) -> Table:
        steps = self._found.steps
        rows: list[list[Cell]] = [
            [whole(0), Text("improve.start"), estimate(steps[0].difference.before), None]
        ]
        for number, step in enumerate(steps, 1):
            found, reason = step.difference, step.candidate.reason
            rows.append([whole(number), reason, estimate(found.after), percent(1 - found.ratio)])
        score = TableColumn(measure_name(measure_of(self._start.estimate)), key="score")
        change = headed("improve.change", key="reason")
        columns = [headed("selection.step"), change, score, headed("improve.gain")]
        footnotes = [Text("improve.steps_reading")]
        return Table(columns, rows, title=Text("improve.steps"), footnotes=footnotes, key="steps")

    def _columns(self, lang: Language) -> dict[str, list[Any]]:
        measure = measure_of(self._start.estimate)
        changes = [step.candidate for step in self._found.steps]
        found = [step.difference for step in self._found.steps]
        return {
            "kind": [each.kind for each in changes],
            "reason": [each.reason.render(lang) for each in changes],
            "formula": [each.formula for each in changes],
            f"{measure}_before": [each.before for each in found],
            f"{measure}_after": [each.after for each in found],
            "gain": [1 - each.ratio for each in found],
            "std_error": [each.std_error for each in found],
        }

    def _validate(self) -> SearchValidation:
        return self._improver.cross_validate(self._start)
