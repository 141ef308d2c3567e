"""How often a search chooses each term, over resamples of the rows.

Resamples are drawn without replacement, as a bootstrap's repeated rows make noise look like signal.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from betahat import progress
from betahat.analyses.select.candidates import Candidates
from betahat.analyses.select.chosen import Pool
from betahat.analyses.select.validation import Procedure
from betahat.analyses.validate.folds import splits_at_once
from betahat.design.design import Design
from betahat.design.frame import Frame
from betahat.errors import BetahatError, Note, OptionError
from betahat.messages import Text
from betahat.numerics.arrays import Mask
from betahat.numerics.moments import Moments
from betahat.numerics.triangle import decompose
from betahat.passes.threads import blas

MAX_RESAMPLES = 10_000
# As many distinct rows as a bootstrap sample has.
_SHARE = 0.632
_ROWS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Stability:
    resamples: int
    """Those in which the search came to an end."""
    shares: Sequence[float]
    """For each of the formula's terms."""
    notes: tuple[Note, ...]


def check_resamples(count: object) -> None:
    is_whole = isinstance(count, Integral) and not isinstance(count, bool)
    if not (is_whole and 1 <= count <= MAX_RESAMPLES):  # type: ignore[operator]
        raise OptionError(Text("selection.bad_stability", value=str(count), limit=MAX_RESAMPLES))


@blas.single_threaded()
def stability(procedure: Procedure, pool: Pool, count: int) -> Stability:
    design, seed = pool.candidates.design, int(procedure.folding.seed or 0)
    chosen: Counter[int] = Counter()
    problems: list[Text] = []
    for resample, moments in enumerate(_resampled(pool, seed, count)):
        progress.report(Text("selection.resampling"), resample / count)
        rows = pool.rows.within(_drawn(seed, resample, 0, pool.tally.read))
        try:
            candidates = Candidates(design, decompose(moments, rows.visit(design)))
            chosen.update(procedure.search(rows, candidates).path().terms)
        except BetahatError as error:
            problems.append(error.text)
    notes, done = [], count - len(problems)
    if problems:
        values = {"count": len(problems), "total": count, "problem": problems[0]}
        notes.append(Note("resamples_failed", Text("selection.resamples_failed", **values)))
    shares = [chosen[term] / done if done else np.nan for term in range(len(design.layout))]
    return Stability(done, shares, tuple(notes))


def _resampled(pool: Pool, seed: int, count: int) -> Iterator[Moments]:
    """Each resample's moments, of as many in one pass as memory allows."""
    design = pool.candidates.design
    # Every block in flight holds a state of its own.
    step = 1 + splits_at_once(design) // 8
    for first in range(0, count, step):
        batch = range(first, min(first + step, count))
        yield from pool.rows.reduce(partial(_moments, design, seed, batch))


def _moments(design: Design, seed: int, batch: range, frame: Frame) -> tuple[Moments, ...]:
    found = []
    for resample in batch:
        drawn = _drawn(seed, resample, frame.offset, frame.block.size)
        own = frame.keeping(drawn if frame.rows is None else drawn[frame.rows])
        found.append(Moments.of(design.augmented(own)))
    return tuple(found)


def _drawn(seed: int, resample: int, first: int, count: int) -> Mask:
    """Whether each of a run of the source's rows is drawn, however they fall into blocks."""
    chance = np.random.Generator(np.random.PCG64([seed, resample]).advance(first))
    drawn = np.empty(count, dtype=bool)
    for part in np.split(drawn, range(_ROWS_AT_ONCE, count, _ROWS_AT_ONCE)):
        np.less(chance.random(len(part)), _SHARE, out=part)
    return drawn
