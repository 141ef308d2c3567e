"""The results of a fit in sentences, built by rule. They speak of associations, never causes."""

from collections.abc import Iterator

from betahat.inference.estimates import FTest
from betahat.inference.statistics import statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.effect_sentences import effect_sentences, f_clause, listed
from betahat.results.reports.labels import Labels
from betahat.results.reports.summary import kind_of_errors
from betahat.tables import Paragraph, Symbol, percent, ratio


def results_paragraphs(model: Model, labels: Labels, *, selected: bool = False) -> list[Paragraph]:
    """The model and its overall test, then each effect. `selected` terms came from a search."""
    opening = [*_method(model, labels), *_overall(model, labels)]
    if selected:
        opening.append(Text("narrative.selected"))
    effects = list(effect_sentences(model, labels))
    if not model.formula.terms:
        return [Paragraph([*opening, *effects])]
    if len(model.formula.variables) > 1:
        opening.append(Text("narrative.others_equal"))
    return [
        Paragraph(opening),
        Paragraph(effects, listed=True),
        Paragraph(Text("narrative.no_causes")),
    ]


def _method(model: Model, labels: Labels) -> Iterator[Text]:
    formula, options, tally = model.formula, model.options, model.tally
    values = {"response": labels.variable(formula.response), "used": model.solution.nobs}
    if formula.terms:
        terms = listed([labels.term(term) for term in formula.terms])
        yield Text("narrative.model", terms=terms, **values)
    else:
        yield Text("narrative.mean_only", **values)
    if tally.filtered:
        yield Text("narrative.filtered", count=tally.filtered, condition=options.where)
    if tally.dropped:
        yield Text("narrative.dropped", count=tally.dropped)
    if tally.imputed.total():
        yield Text("narrative.imputed", count=tally.imputed.total())
    if options.weights is not None:
        yield Text("narrative.weighted", column=labels.of(options.weights))
    if model.covariance.kind != "classical":
        yield Text("narrative.errors", kind=kind_of_errors(model))


def _overall(model: Model, labels: Labels) -> Iterator[Text]:
    found = statistics(model)
    if not found.df_model:
        return
    if not model.solution.rss:
        yield Text("narrative.perfect")
        return
    yield Text(
        "narrative.explained" if model.formula.intercept else "narrative.explained_from_zero",
        response=labels.variable(model.formula.response),
        share=percent(found.r_squared),
        R=Symbol("R"),
        r_squared=ratio(found.r_squared),
        adjusted=ratio(found.adj_r_squared),
    )
    test = f_clause(FTest(found.f_statistic, found.df_model, model.covariance.df))
    if test is None:
        yield Text("narrative.no_overall_test")
    elif found.f_p_value < 1 - model.options.level:
        yield Text("narrative.significant", test=test)
    else:
        yield Text("narrative.not_significant", test=test)
