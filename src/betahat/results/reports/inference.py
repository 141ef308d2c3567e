"""Tests of terms and of hypotheses, and effect sizes, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.errors import Note
from betahat.inference.anova import AnovaRow, anova_type
from betahat.inference.effect_sizes import EffectSizes
from betahat.inference.estimates import Estimates
from betahat.inference.restrictions import Restrictions
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.summary import (
    coefficient_row,
    kind_of_errors,
    level_percent,
    specification,
)
from betahat.tables import (
    Block,
    Cell,
    Column,
    Document,
    Fact,
    Facts,
    Notes,
    Row,
    Table,
    estimate,
    margin,
    p_value,
    ratio,
    statistic,
    whole,
)


def document(model: Model, blocks: Sequence[Block], notes: Sequence[Note]) -> Document:
    title = Text("summary.title", response=model.formula.response.label)
    return Document(title, [specification(model), *blocks, Notes(notes)])


def anova_table(model: Model, rows: Sequence[AnovaRow], type: int | str = 2) -> Table:
    number, solution = anova_type(type), model.solution
    keys = ("sum_sq", "df", "f_value", "p_value", "partial_eta_squared")
    body = [
        Row(
            [
                row.term,
                estimate(row.sum_sq),
                whole(row.df),
                statistic(row.f_value),
                p_value(row.p_value),
                ratio(row.partial_eta_squared),
            ],
            term=row.term,
        )
        for row in rows
    ]
    reading = [
        Text(f"inference.type_{number}"),
        Text("inference.residual", sum_sq=estimate(solution.rss), df=whole(solution.df_resid)),
    ]
    if model.covariance.kind != "classical":
        df = whole(model.covariance.df)
        reading.append(Text("inference.wald", df=df, kind=kind_of_errors(model)))
    return Table(
        [Column(Text("summary.term"), key="term"), *map(explained, keys)],
        body,
        title=Text("inference.anova", type="I" * number),
        footnotes=[reading],
        key="anova",
    )


def restriction_blocks(model: Model, found: Restrictions) -> list[Block]:
    joint = found.joint
    cells = {
        "f_value": statistic(joint.f_value),
        "p_value": p_value(joint.p_value),
        "df": whole(joint.df),
        "df_resid": whole(joint.df_resid),
    }
    facts = [
        Fact(Text(f"inference.{key}"), cell, Text(f"inference.help_{key}"), key)
        for key, cell in cells.items()
    ]
    parts = zip(
        found.combinations, found.values.tolist(), estimate_cells(found.estimates), strict=True
    )
    table = Table(
        [explained("combination"), explained("value"), *estimate_columns(model, "estimate")],
        [[name, estimate(value), *numbers] for name, value, numbers in parts],
        title=Text("inference.each_restriction"),
        key="restrictions",
    )
    return [Facts(facts, title=Text("inference.joint_test"), key="test"), table]


def effect_size_table(model: Model, sizes: EffectSizes) -> Table:
    keys = ("correlation", "partial_correlation", "semipartial_correlation")
    span = Text("inference.correlations")
    columns = [
        Column(Text("summary.term"), key="term"),
        explained("beta"),
        *(replace(explained(key), span=span) for key in keys),
        explained("tolerance"),
        explained("vif"),
    ]
    numbers = zip(*(values.tolist() for values in vars(sizes).values()), strict=True)
    rows = [
        coefficient_row(c, [c.name, *map(ratio, ratios), estimate(tolerance), statistic(vif)])
        for c, (*ratios, tolerance, vif) in zip(model.design.coefficients, numbers, strict=True)
        if c.term is not None
    ]
    reading = [Text("inference.each_column")]
    reading += [] if model.formula.intercept else [Text("inference.about_zero")]
    title = Text("inference.effect_sizes")
    return Table(columns, rows, title=title, footnotes=[reading], key="effect_sizes")


def estimate_columns(model: Model, name: str) -> list[Column]:
    """`name` says what the estimates are of."""
    interval = Text("summary.interval", level=level_percent(model))
    return [
        replace(explained(name), key="estimate"),
        *(Column(Text(f"summary.{key}"), key=key) for key in ("std_error", "t_value", "p_value")),
        *(Column(Text(f"summary.{k}"), span=interval, key=k) for k in ("conf_low", "conf_high")),
    ]


def estimate_cells(found: Estimates) -> Iterator[list[Cell]]:
    columns = (values.tolist() for values in found.columns().values())
    for b, error, t, p, low, high in zip(*columns, strict=True):
        yield [estimate(b), margin(error), statistic(t), p_value(p), margin(low), margin(high)]


def explained(key: str) -> Column:
    return Column(Text(f"inference.{key}"), help=Text(f"inference.help_{key}"), key=key)
