"""What `moderate` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from betahat.analyses.moderation.document import moderation_document
from betahat.analyses.moderation.figures import lines_figure, regions_panel
from betahat.analyses.moderation.moderating import ModeratedModel
from betahat.analyses.result import Analysis, held_fits
from betahat.errors import Note
from betahat.inference.estimates import coefficient_records
from betahat.messages import Language
from betahat.model.strict_json import records
from betahat.plots import Figure
from betahat.results.base import PlottedResult
from betahat.results.origin import Origin
from betahat.results.reports.labels import Labels
from betahat.results.reports.look import Look
from betahat.tables import Document


class Moderation(Analysis, PlottedResult):
    """`fits` are the steps: any controls, then all but the interaction, then the whole model."""

    def __init__(self, found: ModeratedModel, origin: Origin) -> None:
        super().__init__(found.model.training_rows.source, origin)
        self._found, self.fits = found, held_fits(origin, *found.models)

    @property
    def notes(self) -> Sequence[Note]:
        return [*self.fits[-1].notes, *self._found.moderator.notes()]

    @property
    def slopes(self) -> Any:
        """A row for each value of the moderator, with the cause's slope there."""
        return self.source.table(self._slope_columns())

    @property
    def regions(self) -> list[dict[str, Any]]:
        """Johnson and Neyman's: where in the moderator's range the slope has which sign."""
        slopes = self._found.slopes
        return [{"cause": s.cause.name, **vars(region)} for s in slopes for region in s.regions]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        found, model = self._found, self._found.model
        return {
            "formula": model.formula.text,
            "nobs": model.nobs,
            "cause": found.cause.label,
            "moderator": found.moderator.variable.label,
            "interaction": {"r_squared_change": found.r_squared_change, **found.test.content()},
            "coefficients": coefficient_records(model),
            "slopes": records(self._slope_columns()),
            "regions": self.regions,
        }

    def figure(self) -> Figure:
        found, labels = self._found, Labels()
        regions = [regions_panel(found, each, labels) for each in found.slopes if each.regions]
        lines = lines_figure(found, labels)
        return Figure([*lines.panels, *regions], captions=lines.captions)

    def document(self) -> Document:
        return self.report_document(Look())

    def report_document(self, look: Look) -> Document:
        return moderation_document(self._found, look.labels, self.notes)

    def _slope_columns(self) -> dict[str, Any]:
        at, slopes = list(self._found.moderator.setting.shown), self._found.slopes
        parts = [each.estimates.columns() for each in slopes]
        numbers = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        causes = [each.cause.name for each in slopes for _ in at]
        return {"cause": causes, "at": at * len(slopes), **numbers}
