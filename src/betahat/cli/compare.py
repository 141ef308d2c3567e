"""`betahat compare`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, command
from betahat.cli.report import reportable
from betahat.cli.validate import Folds, Group, Seed, Time

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*FITTING, *READING)
@reportable
def compare(
    data: Data,
    formulas: Annotated[
        list[str], typer.Argument(metavar="FORMULA...", help="Two or more, in order.")
    ],
    folds: Folds = None,
    seed: Seed = None,
    group: Group = None,
    time: Time = None,
    **options: Any,
) -> "Result":
    """Set models of the same rows side by side, each against the one before it."""
    return bh.compare(formulas, data, folds=folds, seed=seed, group=group, time=time, **options)
