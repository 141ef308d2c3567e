"""`compare`: several models of the same rows."""

from collections.abc import Sequence
from typing import Any

from betahat.analyses.compare.comparison import compare_recipes
from betahat.analyses.compare.result import Comparison
from betahat.analyses.validate.scheme import Scheme
from betahat.api.refitting import prepare_models
from betahat.errors import OptionError
from betahat.messages import Text
from betahat.results.fit import Fit

MAX_MODELS = 100


def compare(
    models: Sequence[str | Fit],
    data: Any = None,
    *,
    folds: int | None = None,
    seed: int | None = None,
    group: str | None = None,
    time: str | None = None,
    **options: Any,
) -> Comparison:
    """Fit several models to the rows that are complete for all, and set each against the last.

    models: formulas or fits. Fits bring their own data and options, which must agree.
    folds, seed, group, time: how the error is cross-validated, as in `validate`.

    The other options are those of `fit`.
    """
    is_list = isinstance(models, list | tuple) and all(isinstance(m, str | Fit) for m in models)
    if not (is_list and 2 <= len(models) <= MAX_MODELS):
        raise OptionError(Text("validation.needs_models", limit=MAX_MODELS))
    scheme = Scheme(folds=folds, seed=seed, group=group, time=time)
    job, rows, scheme = prepare_models("compare", models, data, options, scheme)
    return Comparison(compare_recipes(job.data, [each.recipe for each in rows], scheme), job.origin)
