"""`betahat select`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli import console
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable
from betahat.cli.validate import Folds, Group, Seed, Time
from betahat.output import check_output

if TYPE_CHECKING:
    from betahat.results.base import Result


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@command(*FITTING, *READING)
@reportable
def select(
    data: Data,
    formula: Formula,
    method: Annotated[str, _option("NAME", "forward, backward, both or best.")] = "forward",
    criterion: Annotated[str, _option("NAME", "aic, aicc, bic, mse, adj_r2, cp, cv or p.")] = "aic",
    keep: Annotated[
        list[str] | None, _option("TERM", "A term that every model holds. May be repeated.")
    ] = None,
    enter: Annotated[
        float | None, _option("P", "With --criterion p: enter below this (default 0.05).")
    ] = None,
    remove: Annotated[
        float | None, _option("P", "With --criterion p: remove above this (default 0.1).")
    ] = None,
    holdout: Annotated[
        float | None,
        _option("SHARE", "Hide this share of the rows from the search, and test on it."),
    ] = None,
    folds: Folds = None,
    seed: Seed = None,
    group: Group = None,
    time: Time = None,
    stability: Annotated[
        int | None, _option("N", "How often each term is chosen in N resamples.")
    ] = None,
    save: Annotated[str | None, _option("MODEL", "Save the chosen model as JSON.")] = None,
    plot: Annotated[str | None, _option("FILE", "Draw the path: .png, .svg or .pdf.")] = None,
    **options: Any,
) -> "Result":
    """Choose among the formula's terms, and test whether that helped."""
    if save is not None:
        check_output(save, inputs=[data])
    if plot is not None:
        from betahat.plots import SUFFIXES

        check_output(plot, suffixes=SUFFIXES, inputs=[data])
    own = {"keep": keep, "enter": enter, "remove": remove, "stability": stability}
    held = {"holdout": holdout, "folds": folds, "seed": seed, "group": group, "time": time}
    options |= {name: value for name, value in (own | held).items() if value is not None}
    result = bh.select(formula, data, method, criterion, **options)
    if save is not None:
        result.fit.save(save)
    if plot is not None:
        result.plot(plot, lang=console.preferences.language)
    return result
