"""Tests of terms and of hypotheses, and effect sizes, as tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.inference.anova import TermRow, anova_reading, anova_type
from betahat.inference.estimates import Estimates
from betahat.inference.restrictions import Restrictions
from betahat.messages import Text
from betahat.model.estimator import overridable, unavailable
from betahat.model.model import Model
from betahat.results.reports.summary import (
    estimate_cells,
    headings,
    kind_of_errors,
    statistic_facts,
)
from betahat.tables import (
    TERM,
    Block,
    Fact,
    Facts,
    Row,
    Table,
    TableColumn,
    estimate,
    explained,
    p_value,
    statistic,
    whole,
)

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
