"""`betahat validate`, and the options by which it and its kin hold rows out."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli import console
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable
from betahat.output import check_output

if TYPE_CHECKING:
    from betahat.results.base import Result

Folds = Annotated[int | None, typer.Option(metavar="K", help="The number of folds (default 10).")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="The seed of the shuffle (default 0).")]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Hold out its groups whole.")]
Time = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Train on earlier rows, test on later ones.")
]


@command(*FITTING, *READING)
@reportable
def validate(
    data: Data,
    formula: Formula,
    holdout: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Test on this share, such as 0.3.")
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Draw the hold-out this many times.")
    ] = None,
    folds: Annotated[
        str | None,
        typer.Option(metavar="K", help="Their number (default 10), or loo: one for each row."),
    ] = None,
    seed: Seed = None,
    group: Group = None,
    time: Time = None,
    plot: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw predicted against actual: .png, .svg or .pdf."),
    ] = None,
    **options: Any,
) -> "Result":
    """Score a model on rows that it was not fitted to."""
    if plot is not None:
        from betahat.plots import SUFFIXES

        check_output(plot, suffixes=SUFFIXES, inputs=[data])
    count = int(folds) if folds is not None and folds.isdecimal() and len(folds) < 19 else folds
    options |= {"holdout": holdout, "repeats": repeats, "seed": seed, "group": group, "time": time}
    result = bh.validate(formula, data, folds=count, **options)
    if plot is not None:
        result.plot(plot, lang=console.preferences.language)
    return result
