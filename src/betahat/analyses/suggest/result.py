"""What `suggest` returns."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from betahat.analyses.suggest.suggestion import SuggestedChanges
from betahat.errors import Note
from betahat.messages import Language
from betahat.results.base import Result
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Document


class Suggestions(Result):
    def __init__(self, changes: SuggestedChanges, origin: Origin) -> None:
        self.changes, self.origin = changes, origin

    @property
    def notes(self) -> Sequence[Note]:
        return list(self.changes.notes)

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

    def document(self) -> "Document":
        from betahat.analyses.suggest.document import suggestion_document

        return suggestion_document(self.changes)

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
