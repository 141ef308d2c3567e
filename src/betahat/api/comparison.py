"""`compare`: several models of the same rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, Unpack

from betahat.analyses.compare.comparison import compare_recipes
from betahat.analyses.compare.result import Comparison, is_block
from betahat.api.refitting import prepare_models
from betahat.errors import OptionError
from betahat.keywords import ModelKeywords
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
    **options: Unpack[ModelKeywords],
) -> Comparison:
    """Fit several models to the rows that are complete for all, and set each against the last.

    models: formulas or fits. Fits bring their own data and options, which must agree. A formula
        such as `"+ a + b"` adds a block to the one before it, for a hierarchical regression.
    folds, seed, group, time: how the error is cross-validated, as in `validate`.

    The other options are those of `fit`.
    """
    is_list = isinstance(models, list | tuple) and all(isinstance(m, str | Fit) for m in models)
    if not (is_list and 2 <= len(models) <= MAX_MODELS):
        raise OptionError(Text("validation.needs_models", limit=MAX_MODELS))
    splitting = {"folds": folds, "seed": seed, "group": group, "time": time}
    if is_block(models[0]):
        raise OptionError(Text("blocks.first_is_block"))
    whole = list(accumulate(models, lambda last, m: with_block(last, m) if is_block(m) else m))
    job, rows, scheme = prepare_models("compare", whole, data, options, splitting)
    typed = zip(models, job.origin.formulas, strict=True)
    origin = replace(job.origin, formulas=tuple(str(m) if is_block(m) else f for m, f in typed))
    return Comparison(compare_recipes(job.data, [each.recipe for each in rows], scheme), origin)


def with_block(model: str | Fit, block: object) -> str:
    """The block goes before any part that follows a bar, such as absorbed effects."""
    formula, depth = model.formula if isinstance(model, Fit) else model, 0
    for found in re.finditer(r"""`[^`]*`|"[^"]*"|'[^']*'|[()|]""", formula):
        depth += (found[0] == "(") - (found[0] == ")")
        if found[0] == "|" and not depth:
            return f"{formula[: found.start()]}{block} {formula[found.start() :]}"
    return f"{formula} {block}"
