"""A fit's diagnostics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.errors import Note
from betahat.inference.estimates import with_errors
from betahat.messages import Language
from betahat.model.model import Model
from betahat.output import PathLike
from betahat.results.base import HasModel, Result
from betahat.results.checks.collinearity import inflations
from betahat.results.checks.measures import InfluenceMeasures
from betahat.results.origin import Origin
from betahat.results.tabular import TableResult

if TYPE_CHECKING:
    from betahat.tables import Document


class Checks(Result):
    """`checks` holds each check by its name; `vif` and `anova` have a record for each term."""

    def __init__(self, model: Model, origin: Origin, type: int | str) -> None:
        from betahat.inference.anova import anova_notes, anova_type
        from betahat.results.checks.checkup import checkup, diagnostics
        from betahat.results.reports.checks import term_rows

        self._model, self._anova_type = model, anova_type(type)
        own = {} if self._anova_type == 2 else {"anova_type": self._anova_type}
        self.origin = replace(origin, command="check", options={**origin.options, **own})
        self._output: str | None = None
        self.anova = term_rows(model, type)
        self._notes = [*model.notes, *(anova_notes(model, self.anova, type) if self.anova else ())]
        self.vif = inflations(model)
        self.checks = checkup(model)
        self.labels = {each.name: each.label for each in diagnostics(model)}

    @property
    def notes(self) -> Sequence[Note]:
        from betahat.results.checks.checkup import warnings

        return [*self._notes, *warnings(self._model)]

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        checks = {
            name: {key: value for key, value in vars(check).items() if key != "details"}
            | dict(check.details)
            for name, check in self.checks.items()
        }
        content = {"formula": self._model.formula.text, "vif": self.vif, "anova": self.anova}
        return content | {"checks": checks} | ({"output": self._output} if self._output else {})

    def document(self) -> "Document":
        from betahat.results.reports.checks import checks_document

        return checks_document(self._model, self.anova, self._anova_type, self._notes, self._output)

    def write(self, path: PathLike) -> "Checks":
        """Write the data's columns with each row's influence beside them, block by block."""
        from betahat.data.write.writing import check_table_output, write_beside

        check_table_output(path, self.origin.paths)
        source, measures = self._model.training_rows.source, InfluenceMeasures(self._model)
        self._notes += write_beside(source, measures.of_all_rows(), path)
        self._output = str(path)
        return self


class CheckMethods(HasModel):
    def vif(self) -> TableResult:
        """A row per term: its VIF (GVIF for several columns), and what a high one is tied to."""
        from betahat.results.reports.checks import vif_table

        rows = inflations(with_errors(self.model, "check"))
        columns = {
            "term": [row.term for row in rows],
            "vif": np.array([row.vif for row in rows]),
            "df": np.array([row.df for row in rows], dtype=np.int64),
            "adjusted": np.array([row.adjusted for row in rows]),
            "tied_to": [", ".join(row.tied_to) for row in rows],
        }
        origin = replace(self.origin, command="vif")
        return TableResult(self, origin, {"vif": columns}, lambda: [vif_table(self.model)])

    def check(self, anova_type: int | str = 2) -> Checks:
        """Test the model's assumptions, and find the rows and coefficients not to rely on."""
        return Checks(with_errors(self.model, "check"), self.origin, anova_type)

    def influence(self, dfbetas: bool | None = None) -> Any:
        """Fitted value, residual, leverage, studentized residual, Cook's D, DFFITS and DFBETAS.

        Each row that was used stands under its pandas index, or else its number from 1 in `row`.
        DFBETAS leave out terms of more than 50 columns, unless `dfbetas` asks for all or none.
        """
        positions, columns = InfluenceMeasures(self.model, dfbetas).of_used_rows()
        keeps_index = hasattr(self._table({"row": positions[:1]}, positions[:1]), "index")
        if keeps_index:
            return self._table(columns, positions)
        index = self.model.training_rows.source.row_index()
        return self._table(
            {"row": index[1][positions] if index else positions + 1, **columns}, positions
        )
