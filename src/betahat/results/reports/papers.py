"""A fit's tables as APA's 7th edition and as SPSS lay them out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.design.columns import Coding
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.results.reports.labels import Labels
from betahat.results.reports.summary import (
    coefficient_table,
    confounding_legend,
    kind_of_errors,
    result_blocks,
    star_legend,
)
from betahat.tables import (
    Block,
)


@overridable("reports")
def paper_tables(model: Model, labels: Labels, style: str, stars: bool) -> Sequence[Block]:
    """The tables of the style `apa` or `spss`: the summary's, in the reader's words."""
    table = coefficient_table(model, labels.coefficient, stars=stars)
    response = Text("paper.dependent", response=labels.variable(model.formula.response))
    said = [response, *references([model], labels), *remarks(model, labels)]
    table = replace(table, footnotes=[said, *([star_legend()] if stars else [])])
    return [table, *result_blocks(model, stars)[1:]]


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
        weights = Text("summary.precision_weights", column=labels.of(model.options.weights))
        yield Text("paper.weights", weights=weights)
    if model.covariance.kind != "classical":
        yield Text("paper.errors", kind=kind_of_errors(model))
    if is_selected(model):
        yield search_remark(model)


def search_remark(model: Model) -> Text:
    has_tests = not math.isnan(model.estimate.dispersion)
    return Text("narrative.selected" if has_tests else "narrative.selected_untested")


def is_selected(model: Model) -> bool:
    return model.options.searched is not None
