"""A fit for each group, as tables. Of many groups it shows the first, and the spread of all."""

from dataclasses import replace

import numpy as np

from betahat.analyses.groups.findings import GroupFits
from betahat.design.options import Options
from betahat.estimators.ols.statistics import LeastSquaresStatistics
from betahat.messages import Text
from betahat.numerics.arrays import Indices
from betahat.results.reports.summary import (
    estimate_cells,
    explained_column,
    headings,
    specification_of,
)
from betahat.tables import (
    Block,
    Cell,
    Column,
    Document,
    Fact,
    Facts,
    Notes,
    Number,
    Paragraph,
    Row,
    Table,
    count,
    estimate,
)

_STATISTICS = ("nobs", "r_squared", "adj_r_squared", "sigma", "f_statistic", "f_p_value")
_QUARTILES = ("lowest", "lower_quartile", "median", "upper_quartile", "highest")


def groups_document(fits: GroupFits, most_rows: int) -> Document:
    """A table has about `most_rows` at most, but one group is always shown whole."""
    sizes = np.bincount(fits.coefficients.groups, minlength=len(fits.survey.keys))[fits.listed]
    fitting = np.searchsorted(np.maximum(sizes, 1).cumsum(), most_rows, side="right")
    shown = fits.listed[: max(int(fitting), 1)]
    blocks: list[Block] = [_specification(fits)]
    if len(shown) < len(fits.listed):
        text = Text("groups.first_groups", shown=len(shown), count=len(fits.listed))
        blocks += [_spread(fits, most_rows), Paragraph(text)]
    blocks += [_coefficients(fits, shown), _statistics(fits, shown), Notes(fits.notes)]
    response = fits.rows.recipe.formula.response.label
    return Document(Text("groups.title", response=response, by=fits.grouping.names), blocks)


def _specification(fits: GroupFits) -> Facts:
    recipe, survey = fits.rows.recipe, fits.survey
    rows = int(survey.used[fits.fitted].sum()), survey.tally.read
    facts = specification_of(recipe, fits.rows.source.name, *rows, _errors(recipe.options))
    fitted, listed = len(fits.fitted), len(fits.listed)
    key = "groups.all_fitted" if fitted == listed else "groups.some_fitted"
    groups = Fact(Text("groups.groups"), Text(key, fitted=fitted, count=listed), key="groups")
    return replace(facts, items=[*facts.items, groups])


def _errors(options: Options) -> Text:
    if options.cluster is not None:
        return Text("groups.clustered", column=options.cluster)
    if options.lags is not None:
        return Text("summary.newey_west", count=options.lags)
    keys = {"classical": "summary.classical", "HAC": "groups.newey_west"}
    return Text(keys.get(options.vcov, "summary.robust"), kind=options.vcov)


def _spread(fits: GroupFits, most_rows: int) -> Table:
    table = fits.coefficients
    rows = []
    for place, name in enumerate(table.names[:most_rows]):
        values = table.estimates.estimate[table.terms == place]
        if len(values := values[~np.isnan(values)]):
            quartiles = np.quantile(values, np.linspace(0, 1, 5)).tolist()
            rows.append(
                Row([name, count(len(values)), *map(estimate, quartiles)], coefficient=name)
            )
    columns = [
        Column(Text("summary.term"), key="term"),
        Column(Text("groups.across_groups"), help=Text("groups.help_across_groups"), key="groups"),
        *(Column(Text(f"groups.{key}"), key=key) for key in _QUARTILES),
    ]
    return Table(columns, rows, title=Text("groups.across"), key="across_groups")


def _coefficients(fits: GroupFits, shown: Indices) -> Table:
    table = fits.coefficients
    groups = table.groups[: np.searchsorted(table.groups, shown[-1], side="right")].tolist()
    rows = []
    for at, (group, cells) in enumerate(
        zip(groups, estimate_cells(table.estimates.columns()), strict=False)
    ):
        name, begins = table.names[table.terms[at]], at > 0 and group != groups[at - 1]
        row = [*_labels(fits, group), name, *cells.values()]
        rows.append(Row(row, coefficient=name, rule=begins))
    columns = [
        *_group_columns(fits),
        Column(Text("summary.term"), key="term"),
        *headings(table.estimates.columns(), fits.rows.recipe.options.level),
    ]
    return Table(columns, rows, title=Text("summary.coefficients"), key="coefficients")


def _statistics(fits: GroupFits, shown: Indices) -> Table:
    rows = [
        [
            *_labels(fits, group),
            *(
                Number(
                    float(fits.statistics[key][group]), LeastSquaresStatistics().listed()[key].kind
                )
                for key in _STATISTICS
            ),
        ]
        for group in shown.tolist()
    ]
    intercept = fits.rows.recipe.formula.intercept
    return Table(
        [*_group_columns(fits), *map(explained_column, _STATISTICS)],
        rows,
        title=Text("summary.fit" if intercept else "summary.fit_against_zero"),
        key="statistics",
    )


def _group_columns(fits: GroupFits) -> list[Column]:
    return [Column(name, key="group") for name in fits.grouping.names]


def _labels(fits: GroupFits, group: int) -> list[Cell]:
    return [*fits.grouping.labels(fits.survey.keys[group])]
