"""From rows to candidates, and from the chosen terms to a fit on the same rows."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from betahat.analyses.select.candidates import Candidates
from betahat.analyses.select.coding import CandidateDesign, Terms
from betahat.design.design import Design, Learned
from betahat.design.screening import Tally
from betahat.errors import DataError, Note
from betahat.estimators.ols.estimate import LeastSquaresEstimate
from betahat.messages import Text
from betahat.model.fitting import model_of
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.notes import require_rows
from betahat.model.searched import search_notes
from betahat.model.solving import gather, require_squares_in_range
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import decompose
from betahat.passes.rows import Rows
from betahat.passes.threads import steady_blas

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of a search, with what was learned and summed of them."""

    rows: Rows
    candidates: Candidates
    moments: Moments
    tally: Tally
    notes: Sequence[Note]

    @classmethod
    def of(cls, rows: Rows) -> Self:
        usual, rows, notes = learn(rows.filled({}))
        design = CandidateDesign(usual.recipe, usual.learned)
        moments, tally = gather(rows, design)
        require_rows(tally, design.recipe, 1)
        require_squares_in_range(moments, design)
        rows = rows.knowing(tally)
        with steady_blas(design.width):
            triangle = decompose(moments, rows.visit(design))
        candidates = Candidates(design, triangle, tally.weight, tally.log_weight)
        return cls(rows, candidates, moments, tally, notes)

    def fit(self, terms: Terms, record: Mapping[str, str]) -> Model:
        """The model of `terms`. It costs no pass unless they are coded anew or need refining."""
        design = design_of(self.candidates.design, terms)
        options = replace(design.recipe.options, searched=record)
        design = Design(replace(design.recipe, options=options), design.learned)
        if not design.width:
            raise DataError(Text("fitting.all_zero"))
        required = set(design.recipe.required)
        gaps, imputed = (
            _among(counts, required) for counts in (self.tally.gaps, self.tally.imputed)
        )
        tally = replace(self.tally, gaps=Counter(gaps), imputed=Counter(imputed))
        rows = self.rows.with_recipe(design.recipe).filled(design.learned.fills).knowing(tally)
        if (at := columns_in(self.candidates.design, design)) is None:
            moments = gather(rows, design)[0]
        else:
            moments = Moments(self.moments.gram[np.ix_(at, at)], self.moments.shift[at], tally.used)
        return model_of(
            rows,
            design,
            LeastSquaresEstimate.of(rows, design, moments, tally),
            tally,
            [*self.notes, *search_notes(options)],
        )

    def doubts(self, model: Model) -> list[Note]:
        """What the search that ended in `model` could not take into account."""
        notes, solution = [], model.solution
        if self.candidates.design.width >= solution.nobs and solution.rank > solution.df_resid:
            text = Text("selection.saturated", count=solution.rank, rows=solution.nobs)
            notes.append(Note("saturated", text))
        if model.covariance.kind != "classical":
            notes.append(Note("classical_search", Text("selection.classical_search")))
        return notes


def design_of(whole: Design, terms: Terms) -> Design:
    """The design of some of the terms, which keeps nothing that was learned of the others."""
    recipe = whole.recipe.keeping(whole.formula.terms[term] for term in terms)
    variables, learned = (recipe.formula.response, *recipe.formula.variables), whole.learned
    own = {variable.code for variable in variables}
    within = {part.code for variable in variables for part in variable.expression.walk()}
    return Design(
        recipe,
        Learned(
            _among(learned.fills, recipe.predictors),
            _among(learned.transforms, within),
            _among(learned.levels, own),
            _among(learned.scales, own),
        ),
    )


def columns_in(whole: Design, part: Design) -> list[int] | None:
    """Where the columns of `part`, and y, stand in `whole`; `None` if it codes them otherwise."""
    laid = {columns.term: columns for columns in whole.layout}
    places = [0] if part.formula.intercept else []
    for columns in part.layout:
        same = laid[columns.term]
        if same.shares != columns.shares:
            return None
        places += range(same.start, same.start + same.width)
    return [*places, whole.width]


def _among(values: Mapping[str, Value], keys: Collection[str]) -> dict[str, Value]:
    return {key: value for key, value in values.items() if key in keys}
