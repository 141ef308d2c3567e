"""The results of a fit in sentences, built by rule. They speak of associations, never causes."""

from collections.abc import Iterator

from betahat.data.blocks import Kind
from betahat.formula import Term
from betahat.inference.estimates import FTest, overall_test
from betahat.inference.events import event_studies
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.results.reports.effect_sentences import effect_sentences
from betahat.results.reports.labels import Labels
from betahat.results.reports.papers import search_remark
from betahat.results.reports.phrases import f_clause, listed
from betahat.results.reports.summary import kind_of_errors
from betahat.tables import Paragraph


def results_paragraphs(model: Model, labels: Labels) -> list[Paragraph]:
    """The model and its overall test, then each effect."""
    opening = [_what_was_fitted(model, labels), *method_sentences(model, labels)]
    opening += _overall(model, labels)
    opening += search_remark(model)
    effects = list(effect_sentences(model, labels, _scales_first(model)))
    effects += _earlier_periods(model, labels)
    if not model.formula.terms:
        return [Paragraph([*opening, *effects])]
    if len(model.formula.variables) > 1:
        opening.append(Text("narrative.others_equal"))
    return [
        Paragraph(opening),
        Paragraph(effects, listed=True),
        Paragraph(Text("narrative.no_causes")),
    ]


def _earlier_periods(model: Model, labels: Labels) -> Iterator[Text]:
    for study in event_studies(model):
        if (test := study.earlier(model)) and (clause := f_clause(test)):
            key = "events.apart" if test.p_value < 1 - model.options.level else "events.not_apart"
            period = labels.reference(study.periods)
            yield Text(key, term=labels.term(study.term), period=period, test=clause)


def _scales_first(model: Model) -> list[Term]:
    """A study is about its scale scores, and its other predictors are controls."""
    recipe = model.design.recipe
    columns = (each for each in recipe.columns.values() if each.name not in recipe.ties.steps)
    scales = {each.name for each in columns if each.derivation and each.kind is Kind.NUMBER}
    return sorted(model.formula.terms, key=lambda term: scales.isdisjoint(term.columns))


def _what_was_fitted(model: Model, labels: Labels) -> Text:
    formula = model.formula
    values = {"response": labels.variable(formula.response), "used": model.nobs}
    if formula.terms:
        terms = listed([labels.term(term) for term in formula.terms])
        kind = model.estimator.kind(model.design.recipe)
        return Text("narrative.model", kind=kind, terms=terms, **values)
    return Text("narrative.mean_only", **values)


def method_sentences(model: Model, labels: Labels, *others: Model) -> Iterator[Text]:
    """What was done to the rows and to the variables, also those of `others`; and the errors."""
    options, tally = model.options, model.tally
    yield from labels.rescalings(model, *others)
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
    if model.linear.rank == model.formula.intercept:
        return
    if model.estimate.is_perfect:
        yield Text("narrative.perfect")
        return
    yield from event_sentence(model, labels)
    yield from overall_sentences(model, labels)


def event_sentence(model: Model, labels: Labels) -> Iterator[Text]:
    """Which answer of a yes or no counts as 1. Every sign depends on it."""
    response, event = model.formula.response, model.estimate.event
    if event is not None:
        name, level = labels.variable(response), labels.value(response, event)
        yield Text("glm.event_is", name=name, event=level)


@overridable("reports")
def overall_sentences(model: Model, labels: Labels) -> Iterator[Text]:
    """What the terms account for together."""
    yield verdict_sentence(model, overall_test(model))


def verdict_sentence(model: Model, test: FTest) -> Text:
    if (clause := f_clause(test)) is None:
        return Text("narrative.no_overall_test")
    is_significant = test.p_value < 1 - model.options.level
    return Text(
        "narrative.significant" if is_significant else "narrative.not_significant", test=clause
    )
