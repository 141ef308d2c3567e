"""`betahat plot`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli import console
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.errors import require_choice
from betahat.output import check_output

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*FITTING, *READING)
def plot(
    data: Data,
    formula: Formula,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")
    ],
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            help="partial, ccpr, residuals (default), influence, coefficients or effects.",
        ),
    ] = "residuals",
    terms: Annotated[
        list[str] | None,
        typer.Option("--term", metavar="TERM", help="Show only this term. May be repeated."),
    ] = None,
    **options: Any,
) -> "Result":
    """Draw a plot of a fit to a file."""
    from betahat.plots import SUFFIXES
    from betahat.results.figures.kinds import KINDS
    from betahat.results.plotting import WrittenPlot

    require_choice("kind", kind, KINDS)
    check_output(output, suffixes=SUFFIXES, inputs=[data])
    fitted = bh.ols(formula, data, **options)
    fitted.plot(kind, output, terms=terms, lang=console.preferences.language)
    return WrittenPlot(kind, output, fitted.model.notes, fitted.origin)
