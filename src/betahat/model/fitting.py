"""From rows to a model: learn the design, let the estimator fit it, add the errors and notes."""

from collections.abc import Iterator, Sequence

from betahat.data.blocks import Source
from betahat.data.cells.gap_codes import sparing
from betahat.design.design import Design
from betahat.design.recipe import Recipe
from betahat.design.screening import Tally
from betahat.errors import Note
from betahat.formula.terms import columns_of
from betahat.messages import Text
from betahat.model.estimate import Estimate
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.notes import NothingToFitError, covariance_notes, estimate_notes, row_notes
from betahat.model.sandwich import estimate_covariance
from betahat.model.searched import search_notes
from betahat.passes.rows import Rows


def fit_rows(rows: Rows) -> Model:
    design, rows, notes = learn(rows)
    estimate, tally = rows.estimator.fit(rows, design)
    return model_of(rows.knowing(tally), design, estimate, tally, notes)


def model_of(
    rows: Rows,
    design: Design,
    estimate: Estimate,
    tally: Tally,
    learning_notes: Sequence[Note] = (),
) -> Model:
    """The model to be shown. An estimate that may only be scored is refused here."""
    if estimate.refusal or not estimate.linear.rank:
        raise NothingToFitError(estimate.refusal or Text("fitting.all_zero"))
    recipe, source, options = design.recipe, rows.source, design.recipe.options
    rows = estimate.used_rows(rows)
    kind = options.vcov if options.cluster is None else "cluster"
    covariance = estimate_covariance(rows, design, estimate, kind, options.lags)
    notes = (
        *reading_notes(source, recipe, tally),
        *recipe.notes,
        *row_notes(tally, design, source),
        *learning_notes,
        *estimate_notes(design, estimate),
        *covariance_notes(design, estimate, covariance),
        *search_notes(options, estimate),
    )
    return Model(design, estimate, covariance, tally, notes, source.name, rows)


def reading_notes(source: Source, recipe: Recipe, tally: Tally, *by: str) -> Iterator[Note]:
    formula, numbers = recipe.formula, {*columns_of(recipe.numerics)}
    groups = {*columns_of((*recipe.factors, *formula.grouping)), *recipe.options.clusters, *by}
    handled = (groups - numbers).union(recipe.condition.columns if recipe.condition else ())
    for note in sparing(source.notes(list(recipe.columns.values()), tally.marks), handled):
        # A column that names groups, or stands in C(), is meant as levels whatever they look like.
        if note.code == "unit_in_levels" and formula.bare_columns.isdisjoint(note.about):
            continue
        if note.code != "dates_as_numbers" or numbers & {*note.about}:
            yield note
