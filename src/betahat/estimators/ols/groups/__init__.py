"""Least squares for all groups at once, which is some 30 times as fast as one fit after another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import fdtrc

from betahat.analyses.groups.counts import GroupCounts, NoSharedSums
from betahat.analyses.groups.fits import FittedGroups, GroupCoefficients
from betahat.analyses.groups.fitting import fit_at_once
from betahat.analyses.groups.keys import Grouping
from betahat.analyses.groups.members import members
from betahat.analyses.groups.notes import GroupNotes, contrasted_factors
from betahat.errors import Note
from betahat.estimators.ols import LeastSquares
from betahat.estimators.ols.groups.batch import Batch, solve_batch
from betahat.estimators.ols.groups.covariances import Covariances, estimate_covariances
from betahat.estimators.ols.groups.moments import CrossProducts, cross_products
from betahat.estimators.ols.statistics import LeastSquaresStatistics, fit_measures
from betahat.inference.estimates import Estimates
from betahat.messages import Text
from betahat.model.fitting import fit_rows
from betahat.model.notes import level_name
from betahat.numerics.arrays import Matrix, Values, Vector
from betahat.numerics.triangle import column_lengths
from betahat.passes.rows import Rows


@fit_at_once.override(LeastSquares)
def _in_a_batch(
    rows: Rows, grouping: Grouping
) -> tuple[GroupCounts, GroupNotes, list[FittedGroups]]:
    formula, fitted = rows.recipe.formula, []
    try:
        counts, products = cross_products(rows, grouping)
    except NoSharedSums:
        counts, notes, _ = fit_at_once.default(rows, grouping)
    else:
        notes, batch = GroupNotes(grouping, counts.keys), solve_batch(products, counts.used)
        batch, covariances = estimate_covariances(products, grouping, counts.keys, batch)
        if len(batch.groups):
            _add_notes(notes, batch, covariances, products)
            _add_imputed(notes, batch, products, partial(members, rows, grouping, counts))
            names, level = products.design.design.names, rows.recipe.options.level
            coefficients = partial(_coefficients, batch, covariances, names, level)
            statistics = partial(_statistics, batch, covariances, int(formula.intercept))
            fitted = [
                FittedGroups(batch.groups, LeastSquaresStatistics(), coefficients, statistics)
            ]
    factors = {factor.code for factor in rows.recipe.factors}
    # Whatever its levels, a group has this many coefficients.
    least = max(formula.intercept + sum(not term.codes & factors for term in formula.terms), 1)
    if small := np.flatnonzero((counts.used > 0) & (counts.used <= least)).tolist():
        count = int(counts.used[small[0]])
        notes.add_unfitted(small, Text("groups.too_small", count=count, needed=least + 1))
    return counts, notes, fitted


def _add_notes(
    notes: GroupNotes, batch: Batch, covariances: Covariances, products: CrossProducts
) -> None:
    """Those that each group's own fit would have."""
    design = products.design.design
    for variable in design.recipe.factors:
        levels, has = design.levels(variable) or (), products.levels[variable.code] > 0
        first, several = has[batch.groups].argmax(axis=1), has[batch.groups].sum(axis=1) > 1
        if not several.all():
            level = level_name(variable.expression, levels[first[several.argmin()]])
            note = Note(
                "single_level", Text("fitting.single_level", level=level), (variable.label,)
            )
            notes.add(batch.groups[~several].tolist(), note)
        for place in np.unique(first[several]) if variable in contrasted_factors(design) else ():
            groups = batch.groups[several & (first == place)].tolist()
            notes.add_reference(variable, levels[place], groups)
    if (aliased := batch.own & ~batch.kept).any():
        first, column = np.argwhere(aliased)[0]
        is_zero = not products.moments.shift[batch.groups[first], column]
        key = "fitting.aliased_empty" if is_zero else "fitting.aliased_constant"
        about = tuple(design.names[j] for j in np.flatnonzero(aliased.any(axis=0)))
        note = Note("aliased", Text(key, name=design.names[column]), about)
        notes.add(batch.groups[aliased.any(axis=1)].tolist(), note)
    restrictions, df = batch.rank - design.formula.intercept, covariances.df
    if design.recipe.options.cluster is None:
        return
    notes.add_clusters(batch.groups, df + 1, design.recipe.options)
    if (few := restrictions > df).any():
        counts = {"clusters": int(df[few][0]) + 1, "count": int(restrictions[few][0])}
        note = Note("too_few_clusters", Text("fitting.few_clusters", **counts))
        notes.add(batch.groups[few].tolist(), note)


def _add_imputed(
    notes: GroupNotes,
    batch: Batch,
    products: CrossProducts,
    rows_of: Callable[[Sequence[int]], Iterator[Rows]],
) -> None:
    """The example names the values that were filled in, so it takes the first group's own fit."""
    gapped = {name: has[batch.groups] for name, has in products.imputed.items()}
    if about := tuple(name for name, has in gapped.items() if has.any()):
        groups = batch.groups[np.any([*gapped.values()], axis=0)].tolist()
        first = fit_rows(next(rows_of(groups[:1])))
        example = next(note for note in first.notes if note.code == "imputed")
        notes.add(groups, replace(example, about=about))


def _coefficients(
    batch: Batch, covariances: Covariances, names: Sequence[str], level: float
) -> GroupCoefficients:
    meat, root = covariances.meat, batch.unshifted_root
    if meat is None:
        errors = column_lengths(root.mT) * np.sqrt(batch.rss / batch.df_resid)[:, None]
    else:
        errors = np.sqrt(np.maximum(np.vecdot(root @ meat, root), 0.0))
    errors[~batch.kept] = np.nan
    found = Estimates.of(batch.estimates, errors, covariances.df[:, None], level).columns()
    groups, terms = np.nonzero(batch.own)
    columns = {key: values[batch.own] for key, values in found.items()}
    return GroupCoefficients(batch.groups[groups], terms, names, columns)


def _statistics(batch: Batch, covariances: Covariances, constant: int) -> dict[str, Values]:
    wald, df = covariances.wald, covariances.df
    effects, df_model = batch.effects[:, constant:], batch.rank - constant
    explained = np.vecdot(effects, effects)
    f_value = wald / np.where(df_model > 0, df_model, np.nan)
    return {
        "nobs": batch.nobs,
        "df_model": df_model,
        "df_resid": batch.df_resid,
        "f_statistic": f_value,
        "f_p_value": fdtrc(df_model, df, f_value),
        "condition_number": _norms(batch.r) * _norms(batch.unshifted_root),
        **fit_measures(explained, batch.rss, batch.nobs, batch.rank, constant, batch.log_weight),
    }


def _norms(matrices: Matrix) -> Vector:
    """The largest singular value loses nothing by squaring, and is found sooner so."""
    squares = np.ascontiguousarray(matrices)
    norms: Vector = np.sqrt(np.linalg.eigvalsh(squares @ squares.mT)[:, -1])
    return norms
