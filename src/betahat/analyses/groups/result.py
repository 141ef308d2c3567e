"""A fit for each group, as the user holds it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from betahat.analyses.groups.document import groups_document
from betahat.analyses.groups.fits import GroupFits
from betahat.analyses.groups.members import members, with_filter
from betahat.analyses.result import Analysis
from betahat.data.memory.source import distinct_names
from betahat.errors import OptionError
from betahat.lazy import cached_property
from betahat.messages import Language, Text, some
from betahat.model.fitting import fit_rows
from betahat.model.model import Model
from betahat.model.strict_json import records
from betahat.numerics.arrays import Indices
from betahat.output import PathLike
from betahat.results.fit import Fit
from betahat.results.origin import Origin
from betahat.results.reports.labels import Labels
from betahat.results.reports.look import Look
from betahat.tables import Document

_PRINTED_ROWS = 120
_REPORTED_ROWS = 5000


class GroupedFit(Analysis):
    def __init__(self, fits: GroupFits, origin: Origin) -> None:
        super().__init__(fits.rows.source, origin, fits.notes)
        self._fits = fits

    @property
    def coefficients(self) -> Any:
        """A row for each coefficient of each group that has a fit."""
        return self.source.table(self._coefficient_columns())

    @property
    def statistics(self) -> Any:
        """A row for each group, with the codes of its `notes`."""
        return self.source.table(self._statistic_columns())

    def fit(self, group: Any) -> Fit:
        """One group's full fit. With several columns in `by`, `group` is a tuple of values."""
        grouping = self._fits.grouping
        place = self._places.get(grouping.read(group))
        if place is None:
            known = some([", ".join(labels) for labels in self._places], 20)
            raise OptionError(Text("groups.unknown", given=repr(group), groups=known))
        (model,) = self._models([place])
        return self._fit_of(place, model)

    def items(self) -> Iterator[tuple[Any, Fit]]:
        """Each group that has a fit, with that fit. The data is not read again for each of them."""
        places = self._fits.fitted.tolist()
        values = zip(*(column.gather(places) for column in self._values), strict=True)
        for place, own, model in zip(places, values, self._models(places), strict=True):
            yield own if len(own) > 1 else own[0], self._fit_of(place, model)

    def write(self, path: PathLike) -> Path:
        """Write `coefficients` as `.csv`, `.tsv`, `.xlsx` or `.parquet`."""
        from betahat.data.write.writing import write_table

        columns = pl.DataFrame(self._coefficient_columns(), nan_to_null=True).to_dict()
        return write_table(columns, path, self.origin.paths)

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        recipe, tally = self._fits.rows.recipe, self._fits.counts.tally
        counts = ("read", "filtered", "dropped", "weightless", "used", "gaps")
        return {
            "formula": recipe.formula.text,
            "by": self._fits.grouping.names,
            "options": recipe.options,
            "coefficients": records(self._coefficient_columns()),
            "statistics": records(self._statistic_columns()),
            "rows": {name: getattr(tally, name) for name in counts},
        }

    def document(self) -> Document:
        return groups_document(self._fits, _PRINTED_ROWS, Labels())

    def report_document(self, look: Look) -> Document:
        return groups_document(self._fits, _REPORTED_ROWS, look.labels)

    def _coefficient_columns(self) -> dict[str, Any]:
        table = self._fits.coefficients
        terms = pl.Series("term", table.names, dtype=pl.String).gather(table.terms)
        numbers = {name: values.copy() for name, values in table.columns.items()}
        return self._beside_groups(table.groups, {"term": terms, **numbers})

    def _statistic_columns(self) -> dict[str, Any]:
        fits = self._fits
        columns: dict[str, Any] = {name: v[fits.listed] for name, v in fits.statistics.items()}
        whole = [key for key, each in fits.shown.items() if each.kind in ("count", "whole")]
        for name in {"nobs", *whole}:
            columns[name] = pl.Series(columns[name], nan_to_null=True).cast(pl.Int64)
        codes = np.full(len(fits.counts.keys), "", dtype=object)
        for code, groups in fits.marked.items():
            codes[groups] += f" {code}"
        notes = [text.lstrip() or None for text in codes[fits.listed]]
        return self._beside_groups(
            fits.listed, {**columns, "notes": pl.Series(notes, dtype=pl.String)}
        )

    def _beside_groups(self, groups: Indices, columns: Mapping[str, Any]) -> dict[str, Any]:
        """`group` comes first. For several columns it joins their labels, and they follow it."""
        if len(self._values) == 1:
            return {"group": self._values[0].gather(groups), **columns}
        names = distinct_names(self._fits.grouping.names, ["group", *columns])
        own = {name: v.gather(groups) for name, v in zip(names, self._values, strict=True)}
        return {"group": self._joined_labels.gather(groups), **own, **columns}

    @cached_property
    def _values(self) -> list[pl.Series]:
        return self._fits.grouping.series(self._fits.counts.keys)

    @cached_property
    def _joined_labels(self) -> pl.Series:
        labels = self._fits.grouping.all_labels(self._fits.counts.keys)
        return pl.Series(list(map(", ".join, labels)))

    @cached_property
    def _places(self) -> dict[tuple[str, ...], int]:
        labels = self._fits.grouping.all_labels(self._fits.counts.keys)
        return {labels[place]: place for place in self._fits.listed.tolist()}

    def _models(self, places: Sequence[int]) -> Iterator[Model]:
        """One that cannot be fitted raises its own error."""
        fits = self._fits
        return map(fit_rows, members(fits.rows, fits.grouping, fits.counts, places))

    def _fit_of(self, place: int, model: Model) -> Fit:
        """It stands for the plain fit, with a row filter, that gives the same numbers."""
        options = {name: value for name, value in self.origin.options.items() if name != "by"}
        condition = self._fits.grouping.condition(self._fits.counts.keys[place])
        where = f"({options['where']}) and {condition}" if "where" in options else condition
        formula = model.formula.expanded if model.formula.has_dot else model.formula.text
        group = {
            "labels": self._fits.grouping.labels(self._fits.counts.keys[place]),
            "formula": self.origin.formulas[0],
            "by": self.origin.options["by"],
            "where": options.get("where"),
        }
        options["where"] = where
        origin = replace(self.origin, formulas=(formula,), options=options, group=group)
        return Fit(with_filter(model, where), origin)
