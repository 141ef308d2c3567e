"""`betahat suggest`."""

from typing import TYPE_CHECKING, Any

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable
from betahat.cli.validate import Folds, Group, Seed, Time

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*FITTING, *READING)
@reportable
def suggest(
    data: Data,
    formula: Formula,
    folds: Folds = None,
    seed: Seed = None,
    group: Group = None,
    time: Time = None,
    **options: Any,
) -> "Result":
    """Find changes to a formula that predict better: curves, logs, interactions."""
    return bh.suggest(formula, data, folds=folds, seed=seed, group=group, time=time, **options)
