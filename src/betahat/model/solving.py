"""Weighted least squares from the sums of one pass, which every estimator is built on."""

from dataclasses import replace
from functools import partial

import numpy as np

from betahat.data.blocks import Block
from betahat.design.design import Design
from betahat.design.frame import RowFault
from betahat.design.screening import Tally
from betahat.errors import DataError
from betahat.messages import Text
from betahat.model.notes import require_rows
from betahat.numerics.arrays import Vector
from betahat.numerics.moments import Moments
from betahat.numerics.solution import Solution, solve
from betahat.numerics.triangle import Visit, decompose
from betahat.passes.rows import Rows, Screen
from betahat.passes.threads import steady_blas


def gather(rows: Rows, design: Design) -> tuple[Moments, Tally]:
    """The cross-products of [X y], in the one pass that a well-conditioned fit needs."""
    design.layout  # noqa: B018  (refuses a design that is too wide before any memory is taken)
    # Sums that overflow are refused afterwards, by the column's name.
    with np.errstate(all="ignore"):
        return rows.reduce_blocks(partial(_moments, rows.screen, design))


def solve_design(rows: Rows, design: Design, moments: Moments, tally: Tally) -> Solution:
    """The solution for what `gather` gave, unless the rows are too few or the values too large."""
    # Nested factors have many columns that do not exist, so only the rank tells if rows suffice.
    if tally.used <= design.width:
        crossed = [c for c in design.layout if any(coding.levels for coding in c.codings)]
        if tally.used <= design.width - sum(max(c.width - 1, 0) for c in crossed):
            require_rows(tally, design.recipe, design.width)
    require_squares_in_range(moments, design)
    solution = solve_moments(moments, design.alias_tolerance, rows.visit(design))
    require_rows(tally, design.recipe, solution.rank)
    return solution


def solve_moments(
    moments: Moments, alias_tolerance: Vector, visit: Visit, *, refined: bool = True
) -> Solution:
    """`visit` passes over the rows behind the moments, where cross-products lose digits.

    Coefficients that only serve to predict need not be `refined`.
    """
    width = len(alias_tolerance)
    with steady_blas(width):
        if not refined:
            return Solution.of(decompose(moments, visit), alias_tolerance)
        # The less another pass costs, the smaller the loss of digits that is worth it.
        allowance = min(moments.nobs * (width + 1) / 2**16, 1.0)
        return solve(decompose(moments, visit, allowance), alias_tolerance, visit, allowance)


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
