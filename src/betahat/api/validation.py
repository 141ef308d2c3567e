"""`validate`: how well a model predicts rows that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from betahat.analyses.validate.evaluation import evaluate
from betahat.analyses.validate.result import Validation
from betahat.api.refitting import prepare_models
from betahat.commands import ScoreOptions
from betahat.formula import find_column
from betahat.keywords import ModelKeywords
from betahat.results.fit import Fit


def validate(
    formula: str | Fit,
    data: Any = None,
    *,
    holdout: float | None = None,
    repeats: int | None = None,
    folds: int | str | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    interval: str | None = None,
    **options: Unpack[ModelKeywords],
) -> Validation:
    """Score a model on rows that it was not fitted to; by default in 10 folds.

    holdout: the share of the rows to test on, in place of folds; `repeats` draws it that often.
    folds: their number, or `loo` to leave out one row, or one group, at a time.
    seed: of the shuffle, 0 by default. The rows are those of scikit-learn's `random_state`.
    group: a column whose groups are held out whole.
    time: a column of dates or numbers. Each split then trains on earlier rows only. By default
        it is the date that is a trend in the model, if one is; `"none"` keeps the folds random.
    by: columns for each of whose values or ranges the error and the coverage are given.
    interval: `classical` measures the coverage of the textbook intervals.

    The other options are those of `fit`.
    A fit in place of the formula brings its data and options.
    """
    splitting: dict[str, Any] = {"folds": folds, "seed": seed, "group": group, "time": time}
    splitting |= {"holdout": holdout, "repeats": repeats}
    job, (rows,), scheme = prepare_models("validate", [formula], data, options, splitting)
    given = {name: value for name, value in (("by", by), ("interval", interval)) if value}
    asked, source, recipe = ScoreOptions.of(given), job.data.source, rows.recipe
    names = tuple(dict.fromkeys(find_column(name, source.names)[0] for name in asked.by))
    if further := [name for name in names if name not in recipe.columns]:
        source.expect([*recipe.columns, *further])
        columns = {**recipe.columns, **{name: source.column(name) for name in further}}
        rows = rows.with_recipe(replace(recipe, columns=columns))
    origin = replace(job.origin, options={**job.origin.options, **given})
    return Validation(evaluate(rows, scheme, replace(asked, by=names)), origin)
