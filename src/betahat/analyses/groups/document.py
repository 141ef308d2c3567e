"""A fit for each group, as tables. Of many groups it shows the first, and the spread of all."""

from dataclasses import replace

import numpy as np

from betahat.analyses.groups.fits import GroupFits
from betahat.design.options import Options
from betahat.messages import Text
from betahat.model.statistics import Statistic
from betahat.numerics.arrays import Indices
from betahat.results.reports.labels import Labels, Level
from betahat.results.reports.summary import (
    estimate_cells,
    headings,
    shown_columns,
    specification_of,
)
from betahat.tables import (
    TERM,
    Block,
    Cell,
    Document,
    Fact,
    Facts,
    Notes,
    Number,
    Paragraph,
    Row,
    Table,
    TableColumn,
    count,
    estimate,
    explained,
    headed,
)

_MOST_STATISTICS = 6
_QUARTILES = ("lowest", "lower_quartile", "median", "upper_quartile", "highest")


def groups_document(fits: GroupFits, most_rows: int, labels: Labels) -> Document:
    """A table has about `most_rows` at most, but one group is always shown whole."""
    sizes = np.bincount(fits.coefficients.groups, minlength=len(fits.counts.keys))[fits.listed]
    fitting = np.searchsorted(np.maximum(sizes, 1).cumsum(), most_rows, side="right")
    shown = fits.listed[: max(int(fitting), 1)]
    recipe = fits.rows.recipe
    names = [labels.in_summary(name, recipe.formula) for name in fits.coefficients.names]
    blocks: list[Block] = [_specification(fits)]
    if len(shown) < len(fits.listed):
        text = Text("groups.first_groups", shown=len(shown), count=len(fits.listed))
        blocks += [_spread(fits, names[:most_rows]), Paragraph(text)]
    blocks += [_coefficients(fits, names, shown), _statistics(fits, shown), Notes(fits.notes)]
    title = recipe.estimator.title(recipe, recipe.formula.response.label)
    return Document(Text("groups.title", model=title, by=fits.grouping.names), blocks)


def _specification(fits: GroupFits) -> Facts:
    recipe, counts = fits.rows.recipe, fits.counts
    rows = int(counts.used[fits.fitted].sum()), counts.tally.read
    errors = _errors(recipe.options, fits.parts[0].errors)
    facts = specification_of(recipe, fits.rows.source.name, *rows, errors)
    fitted, listed = len(fits.fitted), len(fits.listed)
    key = "groups.all_fitted" if fitted == listed else "groups.some_fitted"
    groups = Fact(Text("groups.groups"), Text(key, fitted=fitted, count=listed), key="groups")
    return replace(facts, facts=[*facts.facts, groups])


def _errors(options: Options, own: Text | None = None) -> Text:
    """Robust ones are named without the counts of clusters and lags, which differ by group."""
    if not options.has_robust_errors:
        return own or Text("summary.classical")
    if options.cluster is not None:
        return Text("groups.clustered", column=list(options.clusters))
    if options.vcov == "HAC" and options.time:
        return Text("groups.or_by_time", errors=_errors(replace(options, time=None, unit=None)))
    if options.lags is not None:
        return Text("summary.newey_west", count=options.lags)
    key = "groups.newey_west" if options.vcov == "HAC" else "summary.robust"
    return Text(key, kind=options.vcov)


def _spread(fits: GroupFits, names: list[str]) -> Table:
    table = fits.coefficients
    rows = []
    for place, name in enumerate(names):
        values = table.columns["estimate"][table.terms == place]
        if len(values := values[~np.isnan(values)]):
            quartiles = np.quantile(values, np.linspace(0, 1, 5)).tolist()
            cells: list[Cell] = [name, count(len(values)), *map(estimate, quartiles)]
            rows.append(Row(cells, coefficient=table.names[place]))
    counted = explained("groups.across_groups", key="groups")
    columns = [TERM, counted, *(headed(f"groups.{key}") for key in _QUARTILES)]
    return Table(columns, rows, title=Text("groups.across"), key="across_groups")


def _coefficients(fits: GroupFits, names: list[str], shown: Indices) -> Table:
    table = fits.coefficients
    groups = table.groups[: np.searchsorted(table.groups, shown[-1], side="right")].tolist()
    rows, numbers = [], shown_columns(table.columns)
    for at, (group, cells) in enumerate(zip(groups, estimate_cells(numbers), strict=False)):
        term, begins = table.terms[at], at > 0 and group != groups[at - 1]
        row = [*_labels(fits, group), names[term], *cells.values()]
        rows.append(Row(row, coefficient=table.names[term], rule=begins))
    columns = [
        *_group_columns(fits),
        TERM,
        *headings(numbers, fits.rows.recipe.options.level, fits.parts[0].ratio),
    ]
    return Table(columns, rows, title=Text("summary.coefficients"), key="coefficients")


def _statistics(fits: GroupFits, shown: Indices) -> Table:
    compared = [each for each in fits.shown.values() if each.compared]
    chosen = [Statistic("nobs", None, "count"), *compared][:_MOST_STATISTICS]
    rows = [
        [
            *_labels(fits, group),
            *(Number(float(fits.statistics[s.key][group]), s.kind) for s in chosen),
        ]
        for group in shown.tolist()
    ]
    intercept = fits.rows.recipe.formula.has_constant
    return Table(
        [*_group_columns(fits), *(TableColumn(s.label, help=s.help, key=s.key) for s in chosen)],
        rows,
        title=Text("summary.fit" if intercept else "summary.fit_against_zero"),
        key="statistics",
    )


def _group_columns(fits: GroupFits) -> list[TableColumn]:
    return [TableColumn(name, key="group") for name in fits.grouping.names]


def _labels(fits: GroupFits, group: int) -> list[Cell]:
    return [*map(Level, fits.grouping.labels(fits.counts.keys[group]), fits.grouping.names)]
