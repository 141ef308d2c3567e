"""A mediation in sentences, tables and a path diagram."""

from collections.abc import Iterator, Sequence
from functools import partial

from betahat.analyses.mediation.diagram import diagram
from betahat.analyses.mediation.effects import Effect, MediatedModel
from betahat.analyses.moderation.probing import own_coefficients
from betahat.design.columns import Coefficient
from betahat.errors import Note
from betahat.formula import Term
from betahat.inference.estimates import coefficients, overall_test, standardized_columns, statistics
from betahat.messages import Text
from betahat.plots import Figure
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import method_sentences
from betahat.results.reports.papers import apa_columns, references
from betahat.results.reports.phrases import f_clause, interval_sign, listed
from betahat.results.reports.summary import coefficient_cells, level_percent
from betahat.tables import (
    Block,
    Cell,
    Document,
    Notes,
    Paragraph,
    Picture,
    Row,
    Symbol,
    Table,
    TableColumn,
    Words,
    estimate,
    headed,
    margin,
    p_clause,
    p_value,
    ratio,
    statistic,
)


def mediation_document(found: MediatedModel, labels: Labels, notes: Sequence[Note]) -> Document:
    paths = found.paths
    names = {
        "cause": labels.variable(paths.cause),
        "mediators": listed([labels.variable(mediator) for mediator in paths.mediators]),
        "response": labels.variable(paths.outcome),
    }
    kind = "moderated" if paths.moderator else "serial" if paths.is_serial else "simple"
    title = Text(f"mediation.title_{kind}", mediators=names["mediators"])
    method = Text(f"mediation.method_{kind}", used=found.model.nobs, **names)
    blocks: list[Block] = [
        Paragraph([method, *_method(found, labels)]),
        Paragraph(list(_path_sentences(found, labels))),
        _equations_table(found, labels),
        Paragraph(list(_effect_sentences(found, labels))),
        _effects_table(found, labels),
    ]
    for cause in found.causes:
        figure = partial(diagram_figure, found, [cause], labels)
        blocks.append(Picture(figure, Text("mediation.diagram", cause=labels.coefficient(cause))))
    return Document(title, [*blocks, Paragraph(Text("mediation.assumes_order")), Notes(notes)])


def diagram_figure(found: MediatedModel, shown: Sequence[Coefficient], labels: Labels) -> Figure:
    panels = [diagram(found, cause, labels) for cause in shown]
    return Figure(panels, captions=[Text("mediation.diagram_reading")])


def _method(found: MediatedModel, labels: Labels) -> Iterator[Text]:
    paths, model = found.paths, found.model
    if paths.moderator:
        yield Text(f"mediation.moderated_{paths.moderated}", name=labels.variable(paths.moderator))
    if paths.process_model:
        yield Text("mediation.process", number=paths.process_model)
    if covariates := paths.covariates(model.formula):
        yield Text("mediation.covariates", terms=listed([*map(labels.term, covariates)]))
    yield from method_sentences(model, labels, *found.models.values())


def _path_sentences(found: MediatedModel, labels: Labels) -> Iterator[Text]:
    """Of the paths to and from mediators. For a moderated one, its interaction is told."""
    paths = found.paths
    for source, target in list(paths.arrows())[:-1]:
        model, variables = found.models[target], [source]
        if paths.moderator and paths.is_moderated(source, target):
            variables.append(paths.moderator)
        span, own = model.design.spans[Term(tuple(variables))], coefficients(model)
        for place in range(span.start, span.stop):
            yield Text(
                f"mediation.path_{interval_sign(own.conf_low[place], own.conf_high[place])}",
                predictor=labels.coefficient(model.design.coefficients[place]),
                response=labels.variable(target),
                B=Symbol("B"),
                estimate=estimate(own.estimate[place]),
                p=p_clause(own.p_value[place]),
            )


def _effect_sentences(found: MediatedModel, labels: Labels) -> Iterator[Text]:
    for cause in found.causes:
        own = [effect for effect in found.effects if effect.cause == cause]
        direct = next(effect for effect in own if effect.kind == "direct")
        signs = [interval_sign(effect.conf_low, effect.conf_high) for effect in own]
        for effect, sign in zip(own, signs, strict=True):
            subject = _subject(found, effect, labels)
            numbers = {"low": margin(effect.conf_low), "high": margin(effect.conf_high)}
            verdict = "significant" if sign in ("positive", "negative") else sign
            values = {"estimate": estimate(effect.estimate), "level": level_percent(found.model)}
            yield Text(f"mediation.effect_{verdict}", subject=subject, **values, **numbers)
        if "untested" in signs:
            continue
        carried = [e for e in own if e.kind in ("indirect", "total_indirect") and e.is_significant]
        if found.moderator:
            moved = any(e.kind == "index" and e.is_significant for e in own)
            name = labels.variable(found.moderator.variable)
            yield Text("mediation.is_moderated" if moved else "mediation.not_moderated", name=name)
        elif not carried:
            yield Text("mediation.not_mediated")
        elif not direct.is_significant:
            yield Text("mediation.fully")
        else:
            agrees = all(e.estimate * direct.estimate > 0 for e in carried)
            yield Text("mediation.partly" if agrees else "mediation.opposed")


def _subject(found: MediatedModel, effect: Effect, labels: Labels) -> Text:
    subject = Text(
        f"mediation.subject_{effect.kind}",
        cause=labels.coefficient(effect.cause),
        mediators=" → ".join(map(labels.variable, effect.route)),
    )
    if (where := _where(found, effect, labels)) is None:
        return subject
    key = "mediation.subject_for" if effect.kind == "index" else "mediation.subject_at"
    return Text(key, subject=subject, where=where)


def _where(found: MediatedModel, effect: Effect, labels: Labels) -> Words | None:
    if found.moderator is None or effect.at is None:
        return None
    if effect.kind != "index":
        return found.moderator.names[effect.at]
    columns = own_coefficients(found.moderator.grid.model, found.moderator.variable)
    return labels.coefficient(columns[effect.at])


def _equations_table(found: MediatedModel, labels: Labels) -> Table:
    rows, fits = [], []
    for number, model in enumerate(found.all_models, 1):
        response, betas = model.formula.response, standardized_columns(model)["beta"]
        letters = {Term((s,)): v for (s, t), v in found.paths.arrows().items() if t == response}
        letters = {Term((found.paths.cause,)): "c"} if model is found.total else letters
        for place, (coefficient, cells) in enumerate(coefficient_cells(model)):
            name: Words = labels.coefficient(coefficient)
            if coefficient.term in letters and coefficient.term:
                name = Text("mediation.lettered", name=name, letter=letters[coefficient.term])
            b, error, *rest = cells.values()
            heading = None if place else f"({number}) {labels.variable(response)}"
            beta = ratio(betas[place]) if place else None
            rows.append(Row([heading, name, b, error, beta, *rest], rule=number > 1 and not place))
        test = f_clause(overall_test(model)) or Text("narrative.untested")
        r_squared = ratio(statistics(model)["r_squared"])
        fits.append(Text("mediation.fit", number=number, R=Symbol("R"), value=r_squared, test=test))
    columns = [headed("mediation.response"), headed("mediation.predictor", key="term")]
    columns += apa_columns(found.model)
    columns.insert(4, TableColumn(Symbol("β"), key="beta"))
    said = [*fits, *references(found.all_models, labels)]
    return Table(
        columns, rows, title=Text("mediation.equations"), footnotes=[said], key="equations"
    )


def _effects_table(found: MediatedModel, labels: Labels) -> Table:
    rows = []
    for effect in found.effects:
        way = [*map(labels.variable, [*effect.route, found.paths.outcome])]
        path = Text("mediation.way", cause=labels.coefficient(effect.cause), rest=" → ".join(way))
        cells: list[Cell] = [Text(f"mediation.kind_{effect.kind}"), path]
        cells += [_where(found, effect, labels)] if found.moderator else []
        cells += [estimate(effect.estimate), margin(effect.std_error)]
        cells += [margin(effect.conf_low), margin(effect.conf_high)]
        if effect.kind == "indirect" and not found.moderator:
            cells += [statistic(effect.statistic), p_value(effect.p_value)]
        rows.append(cells)
    sobel = {"sobel_z": "z", "sobel_p_value": "p"} if not found.moderator else {}
    columns = [
        headed("mediation.effect"),
        headed("mediation.path", key="mediator"),
        *[headed("moderation.moderator", key="at")] * bool(found.moderator),
        *(own for own in apa_columns(found.model) if own.key not in ("t_value", "p_value")),
        *(TableColumn(Symbol(letter), span="Sobel", key=key) for key, letter in sobel.items()),
    ]
    said = [Text("mediation.bootstrap", count=found.resamples, seed=found.seed)]
    if (cluster := found.model.options.cluster) is not None:
        said.append(Text("mediation.clusters", column=cluster))
    return Table(columns, rows, title=Text("mediation.effects"), footnotes=[said], key="effects")
