"""`improve`: a model changed step by step, for as long as it predicts better."""

from typing import Any, Unpack

from betahat.analyses.improve.result import Improvement
from betahat.analyses.improve.search import Improver
from betahat.api.refitting import prepare_models
from betahat.estimators import choose
from betahat.keywords import ModelKeywords
from betahat.messages import Text
from betahat.model.estimator import unavailable
from betahat.results.fit import Fit


def improve(
    formula: str | Fit,
    data: Any = None,
    *,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Unpack[ModelKeywords],
) -> Improvement:
    """Apply the best curve, interaction, scale, family or penalty, until none helps.

    The result has the `.steps`, the final `.fit`, and in `.cross_validation` the error of the
    whole search, repeated inside each fold.

    folds, seed, group, time: as in `validate`. With `cluster`, its clusters are the groups.

    The other options are those of `fit`.
    A fit in place of the formula brings its data and options.
    """
    splitting = {"folds": folds, "seed": seed, "group": group, "time": time}
    job, (rows,), scheme = prepare_models("improve", [formula], data, options, splitting)
    recipe = rows.recipe
    if recipe.formula.beyond_bars:
        raise unavailable(recipe, Text("improve.searches"), Text("improve.by_hand"))
    scheme = scheme.suited_to(rows, by_cluster=True)
    return Improvement(rows, Improver(scheme, job.origin.options, choose), job.origin)
