"""What `suggest` returns."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from betahat.analyses.result import Analysis
from betahat.analyses.suggest.suggestion import suggest_changes
from betahat.analyses.validate.document import measure_name, scheme_fact
from betahat.analyses.validate.evaluation import fit_each, fit_if_room, scheme_notes
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scoring import score
from betahat.analyses.validate.splits import FOLDS, plan
from betahat.messages import Language, Text
from betahat.model.estimator import unavailable
from betahat.passes.rows import Rows
from betahat.results.origin import Origin
from betahat.results.reports.summary import specification
from betahat.tables import Block, Code, Document, Fact, Facts, Notes, Paragraph, estimate, percent

_MOST_SHOWN = 6


class Suggestions(Analysis):
    def __init__(self, rows: Rows, scheme: Scheme, origin: Origin) -> None:
        if rows.recipe.formula.beyond_bars:
            # Candidates are screened on a sample of independent rows, in which no bar holds.
            raise unavailable(rows.recipe, Text("panel.suggestions"), Text("panel.try_by_hand"))
        folds = scheme.folds if isinstance(scheme.folds, int) else FOLDS
        self._model = model = fit_if_room(rows, folds)
        rows, self._scheme = model.training_rows, scheme.suited_to(rows, by_cluster=True)
        splits = plan(rows, self._scheme, model.tally)
        present = list(fit_each(model, splits))
        self._held_out = score(rows, splits, [present])
        self._found, others = suggest_changes(model, splits, present)
        notes = *model.notes, *self._held_out.notes(), *scheme_notes(rows, self._scheme), *others
        super().__init__(rows.source, origin, notes)

    @property
    def suggestions(self) -> list[SimpleNamespace]:
        """Best first, each with the attributes that it has in JSON."""
        return [SimpleNamespace(**record) for record in self._records("en")]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        held_out = self._held_out
        return {
            "formula": self._model.formula.text,
            held_out.measure: held_out.scores[0].errors.value,
            "folds": len(held_out.splits),
            "seed": self._scheme.used_seed,
            "suggestions": self._records(lang),
        }

    def document(self) -> Document:
        key, value = self._held_out.measure, self._held_out.scores[0].errors.value
        error = Fact(Text(f"suggest.{key}"), estimate(value), Text(f"validation.help_{key}"))
        facts = [
            *specification(self._model).facts,
            scheme_fact(self._scheme, len(self._held_out.splits)),
            error,
        ]
        blocks: list[Block] = [Facts(facts, key="specification")]
        for number, suggestion in enumerate(self._found[:_MOST_SHOWN], 1):
            found, candidate = suggestion.difference, suggestion.candidate
            gain = Text(
                "suggest.gain",
                measure=measure_name(key),
                before=estimate(found.before),
                after=estimate(found.after),
                share=percent(1 - found.ratio),
            )
            blocks += [Paragraph([f"({number})", candidate.reason, gain]), Code(candidate.formula)]
        if smaller := self._found[_MOST_SHOWN:]:
            subjects = [":".join(suggestion.candidate.columns) for suggestion in smaller]
            blocks.append(Paragraph(Text("suggest.smaller", subjects=subjects)))
        closing = Text("suggest.one_at_a_time" if self._found else "suggest.nothing")
        title = Text("suggest.title", response=self._model.formula.response.label)
        return Document(title, [*blocks, Paragraph(closing), Notes(self.notes)])

    def _records(self, lang: Language) -> list[dict[str, Any]]:
        measure = self._held_out.measure
        return [
            {
                "kind": each.candidate.kind,
                "formula": each.candidate.formula,
                "reason": each.candidate.reason.render(lang),
                "columns": each.candidate.columns,
                f"{measure}_before": each.difference.before,
                f"{measure}_after": each.difference.after,
                "std_error": each.difference.std_error,
            }
            for each in self._found
        ]
