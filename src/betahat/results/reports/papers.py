"""A fit's tables as APA's 7th edition and as SPSS lay them out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.design.columns import Coding
from betahat.inference.estimates import has_errors, statistics
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.results.reports.labels import Labels
from betahat.results.reports.outcome import ratio_name
from betahat.results.reports.summary import (
    coefficient_rows,
    coefficient_table,
    confounding_legend,
    kind_of_errors,
    kind_of_weights,
    level_percent,
    result_blocks,
    star_legend,
)
from betahat.tables import Block, Cell, Number, Symbol, Table, TableColumn, Words, headed
from betahat.tables.document import Sentences


@overridable("reports")
def paper_tables(model: Model, labels: Labels, style: str, stars: bool) -> Sequence[Block]:
    """The tables of the style `apa` or `spss`: the summary's, in the reader's words."""
    table = coefficient_table(model, labels.coefficient, stars=stars)
    recipe, response = model.design.recipe, labels.variable(model.formula.response)
    said = [Text("glm.method_is", method=model.estimator.method(recipe))]
    title = model.estimator.title(recipe, response)
    table = replace(table, title=title, footnotes=_footnotes(model, labels, stars, said))
    others = result_blocks(model, stars)[1:]
    if style == "apa":
        others = [block for block in others if getattr(block, "key", None) != "residuals"]
    return [table, *others]


def paper_table(
    model: Model,
    labels: Labels,
    stars: bool,
    title: Text,
    columns: Sequence[TableColumn],
    said: Sequence[Text],
    **more: Sequence[Cell],
) -> Table:
    """The coefficients. A column's key is a name in their JSON, or in `more`."""

    def chosen(place: int, cells: dict[str, Number]) -> list[Cell]:
        keys = (str(column.key) for column in columns)
        return [more[key][place] if key in more else cells.get(key) for key in keys]

    return Table(
        [headed("paper.variable", key="term"), *columns],
        coefficient_rows(model, labels.coefficient, stars=stars, chosen=chosen),
        title=title,
        footnotes=_footnotes(model, labels, stars, said),
        key="coefficients",
    )


def _footnotes(model: Model, labels: Labels, stars: bool, said: Sequence[Text]) -> list[Sentences]:
    note = [*said, *references([model], labels), *remarks(model, labels)]
    return [note, star_legend()] if stars else [note]


def apa_columns(model: Model) -> list[TableColumn]:
    """B, SE, the test, and the interval of B or, after the ratio itself, of the ratio."""
    test = "z" if math.isinf(model.covariance.df) else "t"
    symbols = {"estimate": "B", "std_error": "SE", f"{test}_value": test, "p_value": "p"}
    span = Text("paper.apa_interval", level=level_percent(model))
    interval = interval_columns(model, ratio_name(model), Symbol("LL"), Symbol("UL"), span)
    return [*(TableColumn(Symbol(letters), key=key) for key, letters in symbols.items()), *interval]


def interval_columns(
    model: Model, ratio: Words, low: Words, high: Words, span: Text
) -> list[TableColumn]:
    """Of the ratio, after the ratio itself; or of the coefficient, under a link that has none."""
    key = "ratio" if model.estimate.link.has_ratios else "conf"
    ends = [
        TableColumn(low, span=span, key=f"{key}_low"),
        TableColumn(high, span=span, key=f"{key}_high"),
    ]
    return [TableColumn(ratio, key="ratio"), *ends] if key == "ratio" else ends


def references(models: Sequence[Model], labels: Labels) -> list[Text]:
    """The levels that these models' factors are compared with."""
    codings = (coding for model in models for coding in compared_with_reference(model))
    levels = [*dict.fromkeys(labels.reference(coding) for coding in codings)]
    return [Text("paper.references", levels=levels, count=len(levels))] if levels else []


def compared_with_reference(model: Model) -> list[Coding]:
    """A factor with a confounded coefficient is not: a level that was left out is a base too."""
    confounded, layout = model.linear.confounded, model.design.layout
    mixed = {
        c.term.variables[0] for c in layout if len(c.codings) == 1 and confounded[c.span].any()
    }
    return [s for c in layout for s in c.codings if s.contrast and s.variable not in mixed]


def remarks(model: Model, labels: Labels) -> Iterator[Text]:
    """What else a reader must know who sees the table of coefficients alone."""
    if not model.formula.has_constant and "f_statistic" in statistics(model).listed():
        yield Text("paper.no_intercept")
    yield from confounding_legend(model)
    yield from labels.rescalings(model)
    if model.options.standardize:
        yield Text("paper.predictors_standardized")
    if model.options.weights is not None:
        weights = kind_of_weights(model.options, labels.of(model.options.weights))
        yield Text("paper.weights", weights=weights)
    if model.covariance.kind != "classical":
        yield Text("paper.errors", kind=kind_of_errors(model))
    yield from search_remark(model)


def search_remark(model: Model) -> Iterator[Text]:
    if model.options.searched is not None:
        yield Text("narrative.selected" if has_errors(model) else "narrative.selected_untested")
