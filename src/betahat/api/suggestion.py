"""`suggest`: changes to a formula that predict better."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from betahat.analyses.suggest.suggestion import Advice, advise
from betahat.analyses.validate.scheme import Scheme
from betahat.api.inputs import prepare
from betahat.errors import Note
from betahat.messages import Language
from betahat.passes.rows import Rows
from betahat.results.base import Result
from betahat.results.origin import Origin

if TYPE_CHECKING:
    from betahat.tables import Document


@dataclass(frozen=True)
class Change:
    """`kind` is factor, curve, spline, segments, log, interaction, response or drop."""

    kind: str
    formula: str
    reason: str
    columns: tuple[str, ...]
    rmse_before: float
    rmse_after: float
    std_error: float


class Suggestions(Result):
    def __init__(self, advice: Advice, origin: Origin) -> None:
        self.advice, self.origin = advice, origin

    @property
    def notes(self) -> Sequence[Note]:
        return list(self.advice.notes)

    @property
    def suggestions(self) -> list[Change]:
        """Best first."""
        return self._changes("en")

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        advice = self.advice
        return {
            "formula": advice.model.formula.text,
            "rmse": advice.scores.rmse,
            "folds": advice.splits,
            "seed": advice.scheme.used_seed,
            "suggestions": self._changes(lang),
        }

    def document(self) -> "Document":
        from betahat.analyses.suggest.document import suggestion_document

        return suggestion_document(self.advice)

    def _changes(self, lang: Language) -> list[Change]:
        changes = []
        for suggestion in self.advice.suggestions:
            own, found = suggestion.candidate, suggestion.difference
            errors = found.rmse_before, found.rmse_after, found.std_error
            changes.append(
                Change(own.kind, own.formula, own.reason.render(lang), own.columns, *errors)
            )
        return changes


def suggest(
    formula: str,
    data: Any,
    *,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Suggestions:
    """Try factors, curves, logs, interactions, other scales of the response and fewer columns.

    Only changes that lower the cross-validated error beyond noise are listed, best first.

    folds, seed, group, time: as in `validate`. With `cluster`, its clusters are the groups.

    The other options are those of `ols`.
    """
    scheme = Scheme(folds=folds, seed=seed, group=group, time=time)
    job = prepare("suggest", [formula], data, options, **vars(scheme))
    source = job.data.source
    if scheme.column is None:
        scheme = replace(scheme, group=job.options.cluster)
    scheme = scheme.spelled_as_in(source)
    rows = Rows.of(job.data, scheme.bind(formula, source, job.bind))
    return Suggestions(advise(rows, scheme), job.origin)
