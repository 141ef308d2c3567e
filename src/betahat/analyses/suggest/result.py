"""What `suggest` returns."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from betahat.analyses.result import Analysis
from betahat.analyses.suggest.suggestion import SuggestedChanges
from betahat.analyses.validate.document import measure_name, scheme_fact
from betahat.messages import Language, Text
from betahat.results.origin import Origin
from betahat.results.reports.summary import specification
from betahat.tables import Block, Code, Document, Fact, Facts, Notes, Paragraph, estimate, percent

_MOST_SHOWN = 6


class Suggestions(Analysis):
    def __init__(self, changes: SuggestedChanges, origin: Origin) -> None:
        super().__init__(changes.model.training_rows.source, origin, changes.notes)
        self.changes = changes

    @property
    def suggestions(self) -> list[SimpleNamespace]:
        """Best first, each with the attributes that it has in JSON."""
        return [SimpleNamespace(**record) for record in self._records("en")]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        changes, held_out = self.changes, self.changes.held_out
        return {
            "formula": changes.model.formula.text,
            held_out.measure: held_out.scores[0].errors.value,
            "folds": len(held_out.splits),
            "seed": changes.scheme.used_seed,
            "suggestions": self._records(lang),
        }

    def document(self) -> Document:
        changes = self.changes
        key, value = changes.held_out.measure, changes.held_out.scores[0].errors.value
        error = Fact(Text(f"suggest.{key}"), estimate(value), Text(f"validation.help_{key}"))
        facts = [
            *specification(changes.model).facts,
            scheme_fact(changes.scheme, len(changes.held_out.splits)),
            error,
        ]
        blocks: list[Block] = [Facts(facts, key="specification")]
        for number, suggestion in enumerate(changes.suggestions[:_MOST_SHOWN], 1):
            found, candidate = suggestion.difference, suggestion.candidate
            gain = Text(
                "suggest.gain",
                measure=measure_name(key),
                before=estimate(found.before),
                after=estimate(found.after),
                share=percent(1 - found.ratio),
            )
            blocks += [Paragraph([f"({number})", candidate.reason, gain]), Code(candidate.formula)]
        if smaller := changes.suggestions[_MOST_SHOWN:]:
            subjects = [":".join(suggestion.candidate.columns) for suggestion in smaller]
            blocks.append(Paragraph(Text("suggest.smaller", subjects=subjects)))
        closing = Text("suggest.one_at_a_time" if changes.suggestions else "suggest.nothing")
        title = Text("suggest.title", response=changes.model.formula.response.label)
        return Document(title, [*blocks, Paragraph(closing), Notes(changes.notes)])

    def _records(self, lang: Language) -> list[dict[str, Any]]:
        measure = self.changes.held_out.measure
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
            for each in self.changes.suggestions
        ]
