"""Models side by side, as they are printed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.analyses.compare.blocks import adds_blocks, blocks_paragraphs, blocks_table, has_betas
from betahat.analyses.compare.comparison import ModelComparison
from betahat.analyses.validate.document import scheme_fact, score_cells, score_column
from betahat.inference.estimates import statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.checks.findings import findings
from betahat.results.reports.full import with_models
from betahat.results.reports.labels import Labels
from betahat.results.reports.look import Look
from betahat.results.reports.side_by_side import side_by_side
from betahat.results.reports.summary import specification
from betahat.tables import (
    Block,
    Cell,
    Document,
    Fact,
    Facts,
    Notes,
    Paragraph,
    Table,
    estimate,
    explained,
    headed,
    margin,
    p_value,
    ratio,
    statistic,
    whole,
)


def comparison_document(comparison: ModelComparison, *, in_blocks: bool = False) -> Document:
    """`in_blocks` if the models were given as blocks, each added to the one before."""
    models = [entry.model for entry in comparison.entries]
    facts = [Fact(f"({i})", model.formula.text, key="formula") for i, model in enumerate(models, 1)]
    facts += _specifications(models)
    validated: list[Block] = []
    if comparison.splits:
        facts.append(scheme_fact(comparison.scheme, comparison.splits))
        validated = [_errors_table(comparison), Paragraph(list(_verdicts(comparison)), listed=True)]
    blocks = [
        Facts(facts, key="specification"),
        _blocks_table(comparison, Labels())
        if in_blocks and has_betas(models)
        else side_by_side(models, Labels(), readable=False, stars=False),
        _changes_table(comparison),
        *validated,
        Notes(comparison.notes),
    ]
    return Document(Text("validation.comparison"), blocks)


def comparison_report(comparison: ModelComparison, look: Look, *, in_blocks: bool) -> Document:
    models, labels = [entry.model for entry in comparison.entries], look.labels
    own = comparison_document(comparison)
    if not has_betas(models) or (look.style == "summary" and not in_blocks):
        return with_models(own, models, look)
    table = _blocks_table(comparison, labels)
    if not adds_blocks(models):
        blocks = [table if getattr(b, "key", None) == "models" else b for b in own.blocks]
        return with_models(Document(own.title, blocks), models, look)
    told = blocks_paragraphs(models, [entry.test for entry in comparison.entries], labels)
    title = Text("blocks.title", response=labels.variable(models[0].formula.response))
    notes = Notes(list(dict.fromkeys([*comparison.notes, *findings(models[-1])])))
    return Document(title, [*(() if look.extent == "tables" else told), table, notes])


def _specifications(models: Sequence[Model]) -> Iterator[Fact]:
    """What all the models share is said once, and the rest for each model by its number."""
    each = [{fact.key: fact for fact in specification(model).facts} for model in models]
    kinds = [model.estimator.kind(model.design.recipe) for model in models]
    if any(kind != kinds[0] for kind in kinds):
        named = [Fact(Text("validation.model"), kind, key="model") for kind in kinds]
        each = [{"model": fact, **facts} for fact, facts in zip(named, each, strict=True)]
    for key in dict.fromkeys(key for facts in each for key in facts if key != "formula"):
        found = {number: facts[key] for number, facts in enumerate(each, 1) if key in facts}
        first, *others = found.values()
        if len(found) == len(models) and all(fact == first for fact in others):
            yield first
            continue
        for number, fact in found.items():
            yield replace(fact, label=Text("selection.of_model", label=fact.label, number=number))


def _blocks_table(comparison: ModelComparison, labels: Labels) -> Table:
    models = [entry.model for entry in comparison.entries]
    title = Text("blocks.table", response=labels.variable(models[0].formula.response))
    title = title if adds_blocks(models) else Text("report.models")
    return blocks_table(models, [entry.test for entry in comparison.entries], labels, title)


def _changes_table(comparison: ModelComparison) -> Table:
    rows, explains = [], comparison.has_r_squared
    for number, entry in enumerate(comparison.entries, 1):
        cells: list[Cell] = [statistic(entry.aic), statistic(entry.bic)]
        if explains:
            change = ratio(entry.r_squared_change) if number > 1 else None
            cells = [ratio(statistics(entry.model)["r_squared"]), *cells, change]
        value, *df, p = comparison.test_content(entry.test).values()
        test = [statistic(value), *map(whole, df), p_value(p)]
        rows.append([f"({number})", *cells, *(test if entry.test else [None] * len(test))])
    columns = [
        headed("validation.model"),
        *(explained(f"summary.{key}") for key in ["r_squared"] * explains + ["aic", "bic"]),
        *map(score_column, ["r_squared_change"] * explains + [*comparison.test_content(None)]),
    ]
    footnotes = [
        Text(f"validation.{'chi_square' if comparison.is_chi_square else 'f'}_where_nested"),
        *next((e.test.remarks for e in comparison.entries if e.test and e.test.remarks), []),
    ]
    return Table(
        columns, rows, title=Text("validation.changes"), footnotes=footnotes, key="changes"
    )


def _errors_table(comparison: ModelComparison) -> Table:
    rows, keys, measure = [], comparison.score_keys, comparison.measure
    for number, entry in enumerate(comparison.entries, 1):
        found = entry.difference
        change = [estimate(found.change), margin(found.std_error)] if found else [None] * 2
        rows.append([f"({number})", *score_cells(entry.errors, keys), *change])
    keys += [f"{measure}_change", f"{measure}_change_std_error"]
    columns = [headed("validation.model"), *map(score_column, keys)]
    return Table(columns, rows, title=Text("validation.cross_validated"), key="cross_validation")


def _verdicts(comparison: ModelComparison) -> Iterator[Text]:
    for number, entry in enumerate(comparison.entries, 1):
        if entry.difference is not None:
            key = f"validation.predicts_{entry.difference.verdict}"
            yield Text(key, model=number, before=number - 1)
