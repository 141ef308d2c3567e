"""The fits of all groups, as two long tables. A group is known by its place in `counts.keys`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from betahat.analyses.groups.counts import GroupCounts
from betahat.analyses.groups.keys import Grouping
from betahat.errors import Note
from betahat.inference.estimates import coefficient_columns, statistics
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.model.model import Model
from betahat.model.statistics import Statistic, Statistics
from betahat.numerics.arrays import Indices, Vector
from betahat.passes.rows import Rows
from betahat.results.reports.outcome import ratio_name
from betahat.results.reports.summary import kind_of_errors


@dataclass(frozen=True, eq=False)
class GroupCoefficients:
    """A row for each coefficient of each group. `terms` are places in `names`."""

    groups: Indices
    terms: Indices
    names: Sequence[str]
    columns: Mapping[str, Vector]
    """As `coefficient_columns` gives them."""


@dataclass(frozen=True, eq=False)
class FittedGroups:
    """One group or many that were fitted in one step. Their tables are made when asked for."""

    groups: Indices
    example: Statistics
    """Says which statistics there are, and how each is shown."""
    coefficients: Callable[[], GroupCoefficients]
    statistics: Callable[[], Mapping[str, Any]]
    ratio: Text | None = None
    """The heading of the coefficients' ratios, where they have any."""
    errors: Text | None = None
    """What the estimator calls its standard errors, unless it is least squares in a batch."""

    @classmethod
    def of(cls, group: int, model: Model) -> Self:
        """It does not keep the model, which holds the group's rows."""
        names, found = model.design.names, statistics(model)
        table = np.full(len(names), group), np.arange(len(names)), names, coefficient_columns(model)
        tables = partial(GroupCoefficients, *table), partial(vars, found)
        return cls(np.array([group]), found, *tables, ratio_name(model), kind_of_errors(model))


@dataclass(frozen=True, eq=False)
class GroupFits:
    rows: Rows
    grouping: Grouping
    counts: GroupCounts
    parts: Sequence[FittedGroups]
    marked: Mapping[str, Sequence[int]]
    """The groups that have each note, by its code."""
    notes: tuple[Note, ...]

    @cached_property
    def listed(self) -> Indices:
        """All groups but those of which the row filter leaves nothing."""
        return np.flatnonzero(self.counts.eligible)

    @cached_property
    def fitted(self) -> Indices:
        return np.sort(np.concatenate([part.groups for part in self.parts]))

    @cached_property
    def coefficients(self) -> GroupCoefficients:
        tables, names = [part.coefficients() for part in self.parts], dict[str, int]()
        terms = [
            np.array([names.setdefault(n, len(names)) for n in t.names])[t.terms] for t in tables
        ]
        groups = np.concatenate([table.groups for table in tables])
        order = np.argsort(groups, kind="stable")
        columns = {
            key: np.concatenate([table.columns[key] for table in tables])[order]
            for key in tables[0].columns
        }
        return GroupCoefficients(groups[order], np.concatenate(terms)[order], list(names), columns)

    @cached_property
    def shown(self) -> dict[str, Statistic]:
        """How each statistic that is a number is shown, in the order of a table."""
        listed = self.parts[0].example.listed()
        return {key: each for key, each in listed.items() if isinstance(each.value, Real)}

    @cached_property
    def statistics(self) -> dict[str, Vector]:
        """For every group, in the order of the JSON. One without a fit has `nobs` alone."""
        keys = [key for key in vars(self.parts[0].example) if key in self.shown]
        table = {key: np.full(len(self.counts.keys), np.nan) for key in ("nobs", *keys)}
        table["nobs"][:] = self.counts.used
        for part in self.parts:
            found = part.statistics()
            for key in keys:
                table[key][part.groups] = found[key]
        return table
