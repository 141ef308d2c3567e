"""What a fit says about its rows and columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from betahat.data.blocks import Kind, Source
from betahat.design.conditions import absent_values
from betahat.design.design import Design
from betahat.design.levels import label
from betahat.design.recipe import Recipe
from betahat.design.screening import Tally
from betahat.errors import DataError, Note
from betahat.formula import Call, Expression, Name, Variable
from betahat.messages import Text, some, some_rows
from betahat.model.covariance import Covariance, robust_errors
from betahat.model.estimate import Estimate

_ALIASES_NAMED = 10


class NothingToFitError(DataError):
    """The rows are too few for the coefficients, or every column is zero."""


class NoMaximumError(NothingToFitError):
    """The likelihood has no maximum that can be found, however well the model may fit."""


def require_rows(tally: Tally, recipe: Recipe, coefficients: int) -> None:
    """Refuse a model with no more rows than coefficients, and say where the rows went."""
    absent = absent_values(tally.matches)
    if tally.used > coefficients:
        return
    causes: list[Text] = []
    if tally.filtered:
        causes.append(Text("fitting.cause_filter", count=tally.filtered))
    if tally.dropped:
        causes.append(Text("fitting.cause_gaps", count=tally.dropped, columns=_gaps(tally, recipe)))
    if tally.weightless:
        causes.append(Text("fitting.cause_weights", count=tally.weightless))
    lost = Text("fitting.rows_went", read=tally.read, causes=causes) if causes else ""
    lost = Text("formula.and_absent", lost=lost, absent=absent[0].text) if absent else lost
    if tally.used <= 1:
        raise NothingToFitError(Text("fitting.no_usable_rows", count=tally.used, lost=lost))
    columns = [name for term in recipe.formula.terms for name in term.columns]
    if texts := [name for name in dict.fromkeys(columns) if recipe.columns[name].kind is Kind.TEXT]:
        lost = Text("fitting.and_text_columns", lost=lost, columns=some(texts))
    raise NothingToFitError(
        Text("fitting.too_few_rows", rows=tally.used, count=coefficients, lost=lost)
    )


def row_notes(tally: Tally, design: Design, source: Source) -> list[Note]:
    recipe, notes = design.recipe, []
    if recipe.condition is not None:
        values = {"count": tally.filtered, "read": tally.read, "condition": recipe.options.where}
        notes.append(
            Note("rows_filtered", Text("fitting.filtered", **values), recipe.condition.columns)
        )
    notes += absent_values(tally.matches)
    if tally.dropped:
        labels = source.row_labels(np.array(tally.first_dropped))
        text = Text(
            "fitting.dropped",
            count=tally.dropped,
            read=tally.read - tally.filtered,
            columns=_gaps(tally, recipe),
            rows=some_rows(labels, total=tally.dropped),
        )
        notes.append(
            Note("rows_dropped", text, tuple(n for n in tally.gaps if n not in recipe.fillable))
        )
    if tally.weightless:
        weights = tuple(role.column for role in recipe.roles if role.weighs)
        text = Text("fitting.weightless", count=tally.weightless, column=weights)
        notes.append(Note("zero_weights", text, weights))
    if imputed := +tally.imputed:
        text = Text("fitting.imputed", columns=filled_cells(imputed, design))
        notes.append(Note("imputed", text, tuple(imputed)))
    return notes


def filled_cells(counts: Counter[str], design: Design) -> list[Text]:
    found = []
    for name, count in counts.items():
        fill = design.learned.fills[name]
        fill = float(f"{fill:.12g}") if isinstance(fill, float) else fill
        value = label(fill, design.recipe.columns[name].kind)
        found.append(Text("fitting.filled_with", column=name, count=count, value=value))
    return found


def level_name(expression: Expression, level: str) -> str:
    """`column = level`."""
    if isinstance(expression, Call) and expression.function == "C":
        expression = expression.operands[0]
    return f"{expression.name if isinstance(expression, Name) else expression.code} = {level}"


def lost_levels_note(lost: Mapping[Variable, Sequence[str]]) -> list[Note]:
    names = [level_name(v.expression, level) for v, levels in lost.items() for level in levels]
    if not names:
        return []
    text = Text("fitting.levels_lost", count=len(names), levels=some(names, 100))
    return [Note("levels_lost", text, tuple(v.label for v, levels in lost.items() if levels))]


def estimate_notes(design: Design, estimate: Estimate) -> list[Note]:
    notes = []
    for variable in design.recipe.factors:
        if len(levels := design.levels(variable) or ()) == 1:
            text = Text("fitting.single_level", level=level_name(variable.expression, levels[0]))
            notes.append(Note("single_level", text, (variable.label,)))
    if estimate.linear.rank < design.width:
        notes += _alias_notes(design, estimate)
    if estimate.is_perfect:
        notes.append(Note("perfect_fit", Text("fitting.perfect_fit")))
    return [*notes, *estimate.notes(design)]


def covariance_notes(design: Design, estimate: Estimate, covariance: Covariance) -> list[Note]:
    if covariance.meat is None:
        return []
    notes, root = [], estimate.linear.unshifted_root
    blind = covariance.rests_on_one_row(root)
    if names := tuple(compress(design.names, blind)):
        notes.append(Note("leverage_one", Text("fitting.leverage_one", terms=some(names)), names))
    vanished = np.isnan(robust_errors(covariance.meat, estimate.dispersion, root)) & ~blind
    if names := tuple(compress(design.names, vanished)):
        text = Text("inference.no_robust_error", terms=some(names))
        notes.append(Note("no_robust_error", text, names))
    if covariance.is_mended:
        notes.append(Note("negative_variance", Text("clustering.mended")))
    restrictions = estimate.linear.rank - design.formula.intercept
    if covariance.clusters is not None and restrictions >= covariance.clusters:
        text = Text("fitting.few_clusters", clusters=covariance.clusters, count=restrictions)
        notes.append(Note("too_few_clusters", text))
    return notes


def _alias_notes(design: Design, estimate: Estimate) -> list[Note]:
    names, linear = design.names, estimate.linear
    is_alias = ~(linear.kept | estimate.unbounded | estimate.absorbed_columns)
    aliased, repeats = list(compress(names, is_alias)), linear.repeats[is_alias[~linear.kept]]
    notes = []
    for name, weights in zip(aliased[:_ALIASES_NAMED], repeats, strict=False):
        repeated = [names[j] for j in np.flatnonzero(weights)]
        if not repeated:
            text = Text("fitting.aliased_empty", name=name)
        elif design.formula.intercept and repeated == [names[0]]:
            text = Text("fitting.aliased_constant", name=name)
        else:
            text = Text("fitting.aliased", name=name, repeated=some(repeated))
        notes.append(Note("aliased", text, (name,)))
    if rest := aliased[_ALIASES_NAMED:]:
        notes.append(Note("aliased", Text("fitting.aliased_more", names=some(rest)), tuple(rest)))
    return notes


def _gaps(tally: Tally, recipe: Recipe) -> Text | list[str]:
    counts = [(n, count) for n, count in tally.gaps.most_common() if n not in recipe.fillable]
    return some([f"{name} ({count:,})" for name, count in counts], 30)
