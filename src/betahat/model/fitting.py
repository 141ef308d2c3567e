"""The fit: learn, sum cross-products, solve, and go back to the rows where digits need it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.data.blocks import Block
from betahat.design.design import Design
from betahat.design.frame import RowFault
from betahat.design.screening import Tally
from betahat.errors import DataError, Note
from betahat.messages import Text
from betahat.model.learning import learn
from betahat.model.model import Model
from betahat.model.notes import covariance_notes, require_rows, row_notes, solution_notes
from betahat.model.sandwich import estimate_covariance
from betahat.numerics.moments import Moments
from betahat.numerics.solution import solve
from betahat.numerics.triangle import decompose
from betahat.passes.rows import Rows, Screen
from betahat.passes.threads import steady_blas


def fit_rows(rows: Rows) -> Model:
    design, rows, notes = learn(rows)
    moments, tally = gather(rows, design)
    return fit_moments(rows.knowing(tally), design, moments, tally, notes)


def gather(rows: Rows, design: Design) -> tuple[Moments, Tally]:
    """The one pass that a well-conditioned fit needs."""
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    # Sums that overflow are refused afterwards, by the column's name.
    with np.errstate(all="ignore"):
        return rows.reduce_blocks(partial(_moments, rows.screen, design))


def fit_moments(
    rows: Rows, design: Design, moments: Moments, tally: Tally, learning_notes: Sequence[Note] = ()
) -> Model:
    """The model whose `moments` are those of `rows`."""
    recipe, source, visit = design.recipe, rows.source, rows.visit(design)
    require_rows(tally, recipe, design.width)
    require_squares_in_range(moments, design)
    # The less another pass costs, the smaller the loss of digits that is worth it.
    allowance = min(tally.used * (design.width + 1) / 2**16, 1.0)
    with steady_blas(design.width):
        solution = solve(
            decompose(moments, visit, allowance), design.alias_tolerance, visit, allowance
        )
    if not solution.rank:
        raise DataError(Text("fitting.all_zero"))
    options = recipe.options
    kind = options.vcov if options.cluster is None else "cluster"
    covariance = estimate_covariance(rows, design, solution, kind, options.lags)
    notes = (
        *source.notes(list(recipe.columns.values()), tally.marks),
        *recipe.notes,
        *row_notes(tally, design, source),
        *learning_notes,
        *solution_notes(design, solution),
        *covariance_notes(design, solution, covariance),
    )
    return Model(design, solution, covariance, tally, notes, source.name, rows)


def _moments(screen: Screen, design: Design, block: Block, offset: int) -> tuple[Moments, Tally]:
    with np.errstate(all="ignore"):
        if not screen.whole:
            # A gap or an infinity in a plain column shows in the sums: clean rows need no search.
            try:
                screened = replace(screen, whole=design.recipe.plain)(block, offset)
                if screened.used.size == block.size:
                    moments = Moments.of(design.augmented(screened.used))
                    if moments.is_finite:
                        return moments, screened.tally
            except RowFault:
                pass
        screened = screen(block, offset)
        return Moments.of(design.augmented(screened.used)), screened.tally


def require_squares_in_range(moments: Moments, design: Design) -> None:
    squares, shift = moments.gram.diagonal(), np.abs(moments.shift)
    sizes = np.maximum(np.sqrt(squares), shift)
    if not (fine := (sizes < 1e150) & ((sizes > 1e-140) | (sizes == 0))).all():
        name = (*design.names, design.formula.response.label)[int(fine.argmin())]
        raise DataError(Text("fitting.out_of_range", name=name))
