"""A moderation in sentences, tables and plots."""

from collections.abc import Iterator, Sequence
from functools import partial

from betahat.analyses.compare.blocks import blocks_table, change_clause, has_betas
from betahat.analyses.moderation.figures import lines_figure, regions_panel
from betahat.analyses.moderation.moderating import ModeratedModel, SimpleSlopes
from betahat.errors import Note
from betahat.messages import Text
from betahat.plots import Figure
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import event_sentence, method_sentences
from betahat.results.reports.phrases import interval_sign, listed
from betahat.results.reports.side_by_side import side_by_side
from betahat.results.reports.summary import estimate_cells, headings
from betahat.tables import (
    Block,
    Document,
    Notes,
    Paragraph,
    Picture,
    Row,
    Symbol,
    Table,
    estimate,
    headed,
    p_clause,
    percent,
)

_SIGNS = {1: "positive", -1: "negative", 0: "unclear"}


def moderation_document(found: ModeratedModel, labels: Labels, notes: Sequence[Note]) -> Document:
    names = {
        "cause": labels.variable(found.cause),
        "moderator": labels.variable(found.moderator.variable),
        "response": labels.variable(found.model.formula.response),
    }
    if has_betas(found.models):
        title = Text("moderation.table", **names)
        table = blocks_table(found.models, found.tests, labels, title)
    else:
        table = side_by_side(found.models, labels, readable=True, stars=True)
    blocks: list[Block] = [
        Paragraph(list(_interaction_sentences(found, labels, names))),
        table,
        Paragraph(
            [text for each in found.slopes for text in _slope_sentences(found, each, labels)]
        ),
        _slopes_table(found, labels),
        Picture(partial(lines_figure, found, labels), Text("moderation.lines", **names)),
    ]
    for slopes in found.slopes:
        if slopes.regions:
            cause = labels.coefficient(slopes.cause)
            caption = Text("moderation.regions", cause=cause, moderator=names["moderator"])
            blocks.append(Paragraph(list(_region_sentences(found, slopes, labels))))
            blocks.append(Picture(partial(_regions_figure, found, slopes, labels), caption))
    blocks += [Paragraph(Text("narrative.no_causes")), Notes(notes)]
    return Document(Text("moderation.title", moderator=names["moderator"]), blocks)


def _regions_figure(found: ModeratedModel, slopes: SimpleSlopes, labels: Labels) -> Figure:
    return Figure([regions_panel(found, slopes, labels)])


def _interaction_sentences(
    found: ModeratedModel, labels: Labels, names: dict[str, str]
) -> Iterator[Text]:
    model = found.model
    yield Text("moderation.method", used=model.nobs, **names)
    yield from event_sentence(model, labels)
    if len(found.models) > 2:
        controls = listed([labels.term(term) for term in found.models[0].formula.terms])
        yield Text("moderation.controls", terms=controls)
    yield from method_sentences(model, labels)
    yield from _units(found)
    if clause := change_clause(found.r_squared_change, found.test):
        verdict = "significant" if found.test.p_value < 1 - model.options.level else "unclear"
        yield Text(f"moderation.interaction_{verdict}", test=clause, **names)


def _units(found: ModeratedModel) -> list[Text]:
    """The moderator's values are shown in its own units, so a reader expects the slope in those."""
    recipe = found.model.design.recipe
    is_scaled = recipe.options.standardize and found.cause in recipe.numerics
    return [Text("moderation.per_deviation")] if is_scaled else []


def _slope_sentences(found: ModeratedModel, slopes: SimpleSlopes, labels: Labels) -> Iterator[Text]:
    own, cause = slopes.estimates, labels.coefficient(slopes.cause)
    for i, where in enumerate(found.moderator.names):
        sign = interval_sign(own.conf_low[i], own.conf_high[i])
        numbers = {"estimate": estimate(own.estimate[i]), "p": p_clause(own.p_value[i])}
        yield Text(f"moderation.slope_{sign}", where=where, cause=cause, B=Symbol("B"), **numbers)


def _region_sentences(
    found: ModeratedModel, slopes: SimpleSlopes, labels: Labels
) -> Iterator[Text]:
    yield Text("moderation.johnson_neyman", cause=labels.coefficient(slopes.cause))
    for region in slopes.regions:
        yield Text(
            f"moderation.region_{_SIGNS[region.sign]}",
            name=found.moderator.setting.name,
            low=estimate(region.low),
            high=estimate(region.high),
            share=percent(region.share),
        )


def _slopes_table(found: ModeratedModel, labels: Labels) -> Table:
    model = found.model
    rows: list[Row] = []
    for slopes in found.slopes:
        cells = estimate_cells(slopes.estimates.columns())
        for i, (where, numbers) in enumerate(zip(found.moderator.names, cells, strict=True)):
            cause = None if i else labels.coefficient(slopes.cause)
            rows.append(Row([cause, where, *numbers.values()], rule=bool(rows) and not i))
    columns = [
        headed("moderation.cause"),
        headed("moderation.moderator", key="at"),
        *headings(found.slopes[0].estimates.columns(), model.options.level),
    ]
    footnotes = [] if model.estimate.link.is_identity else [Text("moderation.on_link_scale")]
    footnotes += _units(found)
    return Table(columns, rows, title=Text("moderation.slopes"), footnotes=footnotes, key="slopes")
