"""What `mediate` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

from betahat.analyses.mediation.document import diagram_figure, mediation_document
from betahat.analyses.mediation.effects import Effect, MediatedModel
from betahat.analyses.moderation.probing import own_coefficients
from betahat.analyses.result import Analysis, held_fits
from betahat.errors import Note
from betahat.inference.estimates import coefficient_records, statistics
from betahat.messages import Language, Text
from betahat.plots import Figure
from betahat.results.base import PlottedResult
from betahat.results.origin import Origin
from betahat.results.reports.labels import Labels
from betahat.results.reports.look import Look
from betahat.tables import Document


class Mediation(Analysis, PlottedResult):
    """`fits` are of each mediator, of the outcome, and of the outcome without the mediators."""

    def __init__(self, found: MediatedModel, origin: Origin) -> None:
        self._found, self.fits = found, held_fits(origin, *found.all_models)
        # The equations share their rows, so the outcome's notes about these serve for all.
        self._outcome = self.fits[len(found.paths.mediators)]
        super().__init__(found.model.training_rows.source, origin, found.notes)

    @property
    def notes(self) -> Sequence[Note]:
        order = Note("causal_order", Text("mediation.assumes_order"))
        return [order, *self._outcome.notes, *self._notes]

    @property
    def effects(self) -> Any:
        """A row for the total effect, for the direct one, and for each indirect one."""
        return self._table(self._records("total", "direct", "indirect"))

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        found = self._found
        equations = [
            {
                "formula": model.formula.text,
                "r_squared": statistics(model)["r_squared"],
                "coefficients": coefficient_records(model),
            }
            for model in found.all_models
        ]
        return {
            "formula": self.origin.formulas[0],
            "nobs": found.model.nobs,
            "process_model": found.paths.process_model,
            "effects": self._records("total", "direct", "indirect"),
            "total_indirect": self._records("total_indirect"),
            "moderated_mediation": self._records("index"),
            "equations": equations,
            "resamples": found.resamples,
            "seed": found.seed,
        }

    def figure(self) -> Figure:
        """The path diagram."""
        return diagram_figure(self._found, self._found.causes, Labels())

    def document(self) -> Document:
        return self.report_document(Look())

    def report_document(self, look: Look) -> Document:
        return mediation_document(self._found, look.labels, self.notes[1:])

    def _records(self, *kinds: str) -> list[dict[str, Any]]:
        return [self._record(effect) for effect in self._found.effects if effect.kind in kinds]

    def _record(self, effect: Effect) -> dict[str, Any]:
        numbers = ("estimate", "std_error", "conf_low", "conf_high", "standardized")
        is_product = bool(effect.route)
        record = {
            "effect": effect.kind,
            "cause": effect.cause.name,
            "mediator": " -> ".join(mediator.label for mediator in effect.route) or None,
            **{key: getattr(effect, key) for key in numbers},
            "p_value": None if is_product else effect.p_value,
            "sobel_z": effect.statistic if is_product else None,
            "sobel_p_value": effect.p_value if is_product else None,
        }
        if (moderator := self._found.moderator) is None:
            return record
        if effect.kind == "index":
            columns = own_coefficients(moderator.grid.model, moderator.variable)
            return record | {"moderator": columns[effect.at or 0].name}
        return record | {"at": None if effect.at is None else moderator.setting.shown[effect.at]}
