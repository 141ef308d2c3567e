"""How often a search chooses each term, over resamples of the rows.

Resamples are drawn without replacement, as a bootstrap's repeated rows make noise look like signal.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat import progress
from betahat.analyses.select.search import Search
from betahat.errors import BetahatError, Note
from betahat.messages import Text
from betahat.passes.threads import blas


@dataclass(frozen=True, eq=False)
class Stability:
    resamples: int
    """Those in which the search came to an end."""
    shares: Sequence[dict[str, Any]]
    """Each `term` of the formula, with its `share`."""
    notes: tuple[Note, ...]


@blas.single_threaded()
def stability(search: Search, count: int) -> Stability:
    chosen: Counter[int] = Counter()
    problems: list[Text] = []
    for resample, start in enumerate(search.in_resamples(int(search.folding.seed or 0), count)):
        progress.report(Text("selection.resampling"), resample / count)
        try:
            chosen.update(start().path().terms)
        except BetahatError as error:
            problems.append(error.text)
    notes, done = [], count - len(problems)
    if problems:
        values = {"count": len(problems), "total": count, "problem": problems[0]}
        notes.append(Note("resamples_failed", Text("selection.resamples_failed", **values)))
    terms = enumerate(search.design.formula.terms)
    shares = [{"term": term.label, "share": chosen[i] / (done or np.nan)} for i, term in terms]
    return Stability(done, shares, tuple(notes))
