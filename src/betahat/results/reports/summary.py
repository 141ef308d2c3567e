"""The summary of a fit, as it is printed."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from betahat.design.columns import Coefficient
from betahat.design.options import Options
from betahat.design.recipe import Recipe
from betahat.errors import Note
from betahat.inference.estimates import coefficient_columns, has_errors, statistics
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.model.residuals import residual_statistics
from betahat.model.statistics import Statistics
from betahat.numerics.arrays import Vector
from betahat.results.reports.events import event_tables
from betahat.results.reports.outcome import ratio_name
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
    Words,
    explained,
)
from betahat.tables.numbers import Kind, ratio_cells

Format = Callable[[float], Number]

_STAR_LEVELS = ContextVar[Sequence[float]]("star_levels", default=(0.05, 0.01, 0.001))
# How each of the numbers that `coefficient_columns` may give is shown.
_KINDS: dict[str, Kind] = {
    "estimate": "estimate",
    "std_error": "margin",
    "df": "statistic",
    "t_value": "statistic",
    "z_value": "statistic",
    "p_value": "p_value",
    "conf_low": "margin",
    "conf_high": "margin",
    "ratio": "estimate",
    "ratio_low": "margin",
    "ratio_high": "margin",
}


def summary_document(
    model: Model, notes: Sequence[Note] | None = None, *, stars: bool = False
) -> Document:
    """`notes` take the place of the model's own."""
    notes = model.notes if notes is None else notes
    leading = [note for note in notes if note.code in model.estimate.leading_notes]
    blocks = [*(Paragraph(note.text) for note in leading), *result_blocks(model, stars)]
    others = [note for note in notes if note not in leading]
    return titled(model, [*blocks, *event_tables(model)], others)


def titled(model: Model, blocks: Sequence[Block], notes: Sequence[Note]) -> Document:
    """The blocks between the model's specification and the notes."""
    title = model.estimator.title(model.design.recipe, model.formula.response.label)
    return Document(title, [specification(model), *blocks, Notes(notes)])


@overridable("reports")
def result_blocks(model: Model, stars: bool) -> list[Block]:
    """The tables of the summary, between the specification and the notes."""
    blocks: list[Block] = [coefficient_table(model, stars=stars), fit_facts(model)]
    if model.estimate.has_normal_errors:
        residuals = statistic_facts(residual_statistics(model))
        blocks.append(Facts(residuals, title=Text("summary.residuals"), key="residuals"))
    return blocks


def specification(model: Model) -> Facts:
    """What was fitted to what, and how."""
    rows = model.nobs, model.tally.read
    return specification_of(model.design.recipe, model.data_name, *rows, kind_of_errors(model))


def specification_of(
    recipe: Recipe, data_name: str | None, used: int, read: int, errors: Text
) -> Facts:
    formula, options = recipe.formula, recipe.options
    # Lines break at spaces only, so a long formula that was typed without any gets them.
    is_breakable = max(map(len, formula.text.split())) <= 50
    some_rows = Text("summary.some_rows", used=used, read=read)
    values: dict[str, Cell] = {
        "formula": formula.text if is_breakable else formula.expanded,
        "data": data_name,
        "where": options.where,
        "rows": some_rows if used < read else Text("summary.all_rows", used=used),
        "method": recipe.estimator.method(recipe),
        "weights": options.weights and kind_of_weights(options, options.weights),
        "errors": errors,
        "predictors": Text("summary.standardized") if options.standardize else None,
    }
    items = [Fact(Text(f"summary.{key}"), value, key=key) for key, value in values.items() if value]
    return Facts(items, key="specification")


def kind_of_weights(options: Options, column: Words) -> Words:
    """Robust errors do not depend on what the weights mean."""
    return column if options.has_robust_errors else Text("summary.precision_weights", column=column)


def kind_of_errors(model: Model) -> Text:
    covariance = model.covariance
    if not has_errors(model):
        return Text("summary.no_errors")
    match covariance.kind:
        case "classical":
            return Text("summary.classical" if model.estimate.has_normal_errors else "summary.own")
        case "HAC" if covariance.clusters:
            said = {"column": model.options.time, "clusters": covariance.clusters}
            return Text("summary.driscoll_kraay", count=covariance.lags, **said)
        case "HAC":
            return Text("summary.newey_west", count=covariance.lags)
        case "cluster" if counts := covariance.cluster_counts:
            ways = zip(model.options.clusters, counts, strict=True)
            named = [Text("clustering.way", column=column, count=count) for column, count in ways]
            key = "several_ways_z" if math.isinf(covariance.df) else "several_ways"
            return Text(f"clustering.{key}", ways=named, df=covariance.df)
        case "cluster":
            column, clusters = model.options.cluster, covariance.clusters
            key = "summary.clustered_z" if math.isinf(covariance.df) else "summary.clustered"
            return Text(key, column=column, clusters=clusters, df=covariance.df)
    return Text("summary.robust", kind=covariance.kind)


def shown_columns(found: Mapping[str, Vector]) -> dict[str, Vector]:
    """Where there are ratios, a table shows their interval alone."""
    return {k: v for k, v in found.items() if not ("ratio" in found and k.startswith("conf_"))}


def coefficient_table(
    model: Model,
    name_of: Callable[[Coefficient], Words] = lambda each: each.name,
    *,
    stars: bool = False,
) -> Table:
    keys = list(shown_columns(coefficient_columns(model)))
    columns = headings(keys, model.options.level, ratio_name(model))
    if not model.estimate.link.is_identity:
        columns[0] = replace(columns[0], help=Text("summary.help_linked_estimate"))
    rows = coefficient_rows(
        model, name_of, stars=stars, chosen=lambda _, cells: map(cells.get, keys)
    )
    return Table(
        [TERM, *columns],
        rows,
        title=Text("summary.coefficients"),
        footnotes=[*confounding_legend(model), *([star_legend()] if stars else [])],
        key="coefficients",
    )


def coefficient_rows(
    model: Model,
    name_of: Callable[[Coefficient], Words],
    *,
    stars: bool = False,
    chosen: Callable[[int, dict[str, Number]], Iterable[Cell]],
) -> list[Row]:
    """`chosen` makes the cells of the coefficient at a place from its numbers."""
    confounded = model.estimate.confounded
    return [
        coefficient_row(c, [marked(name_of(c), confounded[place]), *chosen(place, cells)])
        for place, (c, cells) in enumerate(coefficient_cells(model, stars=stars))
    ]


def marked(name: Words, is_confounded: bool) -> Words:
    return Text("summary.marked", name=name) if is_confounded else name


def confounding_legend(*models: Model) -> list[Text]:
    return [Text("summary.confounded")] if any(m.estimate.confounded.any() for m in models) else []


def headings(keys: Iterable[str], level: float, ratio: Text | None = None) -> list[TableColumn]:
    """The columns of estimates with these names in JSON. `ratio` says what a ratio is of."""
    interval = Text("summary.interval", level=percentage(level))
    columns = [
        explained(f"summary.{key}", span=interval if key.endswith(("_low", "_high")) else None)
        for key in keys
    ]
    return [replace(c, header=ratio) if ratio and c.key == "ratio" else c for c in columns]


def coefficient_cells(
    model: Model, *, stars: bool = False
) -> Iterator[tuple[Coefficient, dict[str, Number]]]:
    """Each coefficient with its numbers, by their names in JSON."""
    cells = estimate_cells(coefficient_columns(model), stars=stars)
    return zip(model.design.coefficients, cells, strict=True)


def estimate_cells(
    columns: Mapping[str, Vector], *, stars: bool = False
) -> Iterator[dict[str, Number]]:
    for numbers in zip(*(values.tolist() for values in columns.values()), strict=True):
        row = dict(zip(columns, numbers, strict=True))
        cells = {key: Number(value, _KINDS[key]) for key, value in row.items()}
        if keys := [key for key in ("ratio", "ratio_low", "ratio_high") if key in row]:
            cells.update(zip(keys, ratio_cells(*(row[key] for key in keys)), strict=False))
        if stars and "p_value" in row:
            cells["estimate"] = replace(cells["estimate"], stars=stars_for(row["p_value"]))
        yield cells


def coefficient_row(coefficient: Coefficient, cells: Sequence[Cell]) -> Row:
    term = coefficient.term.label if coefficient.term else coefficient.name
    return Row(cells, term=term, coefficient=coefficient.name)


@contextmanager
def starred_at(levels: Sequence[float]) -> Iterator[None]:
    """Within this, a star is given for each of these levels that a p-value is below."""
    token = _STAR_LEVELS.set(levels or _STAR_LEVELS.get())
    try:
        yield
    finally:
        _STAR_LEVELS.reset(token)


def stars_for(p: float) -> int:
    return sum(p < level for level in _STAR_LEVELS.get())


def star_legend() -> Text:
    marks = [
        Text("summary.star", stars="*" * count, level=Number(level, "threshold"))
        for count, level in enumerate(_STAR_LEVELS.get(), 1)
    ]
    return Text("summary.stars", marks=marks)


def level_percent(model: Model) -> str:
    return percentage(model.options.level)


def percentage(level: float) -> str:
    return f"{100 * level:.10g}"


def fit_facts(model: Model) -> Facts:
    found = statistics(model)
    is_against_zero = not model.formula.has_constant and "f_statistic" in found.listed()
    title = Text("summary.fit_against_zero" if is_against_zero else "summary.fit")
    return Facts(statistic_facts(found), title=title, key="statistics")


def statistic_facts(record: Statistics) -> list[Fact]:
    return [
        Fact(s.label, Number(s.value, s.kind), s.help, key) for key, s in record.listed().items()
    ]
