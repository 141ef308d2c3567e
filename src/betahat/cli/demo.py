"""`betahat demo`."""

from dataclasses import replace
from typing import Annotated

import typer

import betahat as bh
from betahat import tables
from betahat.cli import console
from betahat.cli.options import command
from betahat.cli.report import announce
from betahat.demo import FORMULA
from betahat.errors import Note
from betahat.messages import Text
from betahat.results.origin import Origin


@command()
def demo(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="Where to write the report.")
    ] = "betahat-demo.html",
) -> None:
    """Fit simulated bike rentals, print the summary and write a report."""
    tables.check_target(output)
    model = bh.ols(FORMULA, bh.demo_data()).model
    simulated = Note("simulated_data", Text("report.simulated"))
    fit = bh.Fit(replace(model, notes=(simulated, *model.notes)), Origin("demo"))
    print(console.rendered(fit), end="\n\n", flush=True)
    path = fit.report(output, lang=console.preferences.language)
    announce(path, aside=console.preferences.as_json)
