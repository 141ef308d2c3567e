"""A fit's tests, adjusted means, slopes and marginal effects, as tables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.inference.anova import TermRow, anova_reading, anova_type
from betahat.inference.estimates import Estimates
from betahat.inference.restrictions import Restrictions
from betahat.messages import Text, some
from betahat.model.estimator import overridable, unavailable
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.results.reports.labels import Labels, Level, column_name
from betahat.results.reports.outcome import outcome
from betahat.results.reports.summary import (
    coefficient_row,
    estimate_cells,
    headings,
    kind_of_errors,
    statistic_facts,
)
from betahat.tables import (
    TERM,
    Block,
    Cell,
    Fact,
    Facts,
    Row,
    Table,
    TableColumn,
    estimate,
    explained,
    headed,
    p_value,
    statistic,
    whole,
)

if TYPE_CHECKING:
    from betahat.inference.marginal import MarginalEffects
    from betahat.inference.means import Adjusted
    from betahat.inference.wild import WildBootstrap

_TEST = ("t_value", "z_value", "p_value")
_JOINT = {
    "f_value": statistic,
    "chi_square": statistic,
    "p_value": p_value,
    "df": whole,
    "df_resid": whole,
}


def anova_table(model: Model, rows: Sequence[TermRow], type: int | str = 2) -> Table:
    title, reading = anova_reading(model, anova_type(type))
    if model.covariance.kind != "classical":
        kind, df = kind_of_errors(model), model.covariance.df
        key = "inference.wald" if math.isfinite(df) else "inference.wald_chi_square"
        reading.append(Text(key, df=whole(df), kind=kind))
    body = [
        Row([row.term, *(fact.value for fact in statistic_facts(row))], term=row.term)
        for row in rows
    ]
    keys = rows[0].listed() if rows else ()
    columns = [TERM, *(explained(f"inference.{key}") for key in keys)]
    return Table(columns, body, title=title, footnotes=[reading], key="anova")


def restriction_blocks(model: Model, found: Restrictions) -> list[Block]:
    joint = found.joint.content()
    facts = [
        Fact(Text(f"inference.{key}"), shown(joint[key]), Text(f"inference.help_{key}"), key)
        for key, shown in _JOINT.items()
        if key in joint
    ]
    cells = estimate_cells(found.estimates.columns())
    parts = zip(found.combinations, found.values.tolist(), cells, strict=True)
    columns = estimate_columns(model, found.estimates, "estimate")
    table = Table(
        [explained("inference.combination"), explained("inference.value"), *columns],
        [[name, estimate(value), *numbers.values()] for name, value, numbers in parts],
        title=Text("inference.each_restriction"),
        key="restrictions",
    )
    return [Facts(facts, title=Text("inference.joint_test"), key="test"), table]


@overridable("effect_sizes")
def effect_size_table(model: Model) -> tuple[Mapping[str, Any], Table]:
    """Each coefficient on scales without units: the columns by their names in JSON, and a table."""
    what, instead = Text("inference.standardized"), Text("inference.standardize_instead")
    raise unavailable(model.design.recipe, what, instead)


def estimate_columns(model: Model, found: Estimates, name: str) -> list[TableColumn]:
    """`name` says what the estimates are of."""
    rest = [replace(c, help=None) for c in headings(found.columns(), model.options.level)[1:]]
    return [explained(f"inference.{name}", key="estimate"), *rest]


def marginal_table(model: Model, found: "MarginalEffects") -> Table:
    rows = []
    numbers = estimate_cells(found.estimates.columns())
    for source, levels, cells in zip(found.sources, found.contrasts, numbers, strict=True):
        name = source if isinstance(source, str) else source.label
        change = Text("marginal.per_unit")
        if levels:
            column = source if isinstance(source, str) else column_name(source)
            level, reference = (Level(each, column) for each in levels)
            change = Text("marginal.against", level=level, reference=reference)
        rows.append(Row([name, change, *cells.values()], term=name))
    _, *rest = estimate_columns(model, found.estimates, "estimate")
    columns = [
        TERM,
        headed("marginal.change", key="contrast"),
        explained("marginal.effect", key="estimate"),
        *rest,
    ]
    kind = model.estimate.mean_is(model.design)
    reading = [Text("marginal.reading", subject=outcome(model, Labels()))]
    if kind == "probability":
        reading.append(Text("marginal.points"))
    if model.formula.offsets:
        reading.append(Text("marginal.offsets"))
    return Table(columns, rows, title=Text("marginal.title"), footnotes=[reading], key="effects")


def wild_table(model: Model, found: "WildBootstrap", numbers: Mapping[str, Vector]) -> Table:
    coefficients = [model.design.coefficients[place] for place in found.places]
    rows = [
        coefficient_row(coefficient, [coefficient.name, *cells.values()])
        for coefficient, cells in zip(coefficients, estimate_cells(numbers), strict=True)
    ]
    kind, key = Text(f"clustering.{found.multipliers}"), "all" if found.is_complete else "some"
    said = [
        Text(f"clustering.{key}_resamples", count=found.resamples, cluster=found.cluster, kind=kind)
    ]
    if model.formula.instruments or not (
        model.estimate.has_normal_errors and model.estimate.link.is_identity
    ):
        said.append(Text("clustering.of_scores"))
    columns = [
        TERM,
        *headings(numbers, model.options.level),
    ]
    return Table(columns, rows, title=Text("clustering.title"), footnotes=[said], key="bootstrap")


def adjusted_blocks(model: Model, kind: str, found: "Adjusted") -> list[Block]:
    """`kind` is `means` or `slopes`."""
    predictors = {**found.compared, **found.groups}
    columns = estimate_columns(model, found.estimates, kind.removesuffix("s"))
    # Whether a mean is zero is seldom a question.
    shown = [c for c in columns if kind == "slopes" or c.key not in _TEST]
    rows = []
    for row, cells in enumerate(estimate_cells(found.estimates.columns())):
        settings = [_cell(name, values[row]) for name, values in predictors.items()]
        rows.append([*settings, *(cells[str(column.key)] for column in shown)])
    is_probability = model.estimate.mean_is(model.design) == "probability"
    response = outcome(model, Labels()) if is_probability else model.formula.response.label
    reading = list(_conditions(found))
    table = Table(
        [*map(TableColumn, predictors), *shown],
        rows,
        title=Text(f"inference.{kind}_title", response=response, term=found.subject),
        footnotes=[reading] if reading else [],
        key=kind,
    )
    return [table, _pair_table(model, found)] if len(found.pairs.first) else [table]


def _pair_table(model: Model, found: "Adjusted") -> Table:
    pairs, rows, last = found.pairs, [], None
    sides = zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)
    levels = [list(map(Level, own, found.compared)) for own in found.levels]
    numbers = estimate_cells(pairs.estimates.columns())
    for (row, other), cells in zip(sides, numbers, strict=True):
        group = [_cell(name, values[row]) for name, values in found.groups.items()]
        pair = Text("inference.pair_of", first=levels[row], second=levels[other])
        rows.append(Row([*group, pair, *cells.values()], rule=last not in (None, group)))
        last = group
    columns = estimate_columns(model, pairs.estimates, "difference")
    return Table(
        [*map(TableColumn, found.groups), explained("inference.pair"), *columns],
        rows,
        title=Text("inference.pairs"),
        footnotes=[Text("inference.holm_within" if found.groups else "inference.holm")],
        key="pairs",
    )


def _conditions(found: "Adjusted") -> Iterator[Text]:
    if found.is_standardized:
        yield Text("inference.per_deviation", term=found.subject)
    if found.held:
        held = [Text("inference.equals", name=n, value=_cell(n, v)) for n, v in found.held.items()]
        yield Text("inference.held", values=some(held, 20))
    if found.averaged:
        yield Text("inference.averaged", names=some(found.averaged, 20))


def _cell(column: str, value: float | str) -> Cell:
    if isinstance(value, str):
        return Level(value, column)
    return whole(value) if value.is_integer() and abs(value) < 1e15 else estimate(value)
