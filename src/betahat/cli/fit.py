"""`betahat fit` and `betahat predict`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.output import check_output

if TYPE_CHECKING:
    from betahat.api.base import Result


@command(*FITTING, *READING)
def fit(
    data: Data,
    formula: Formula,
    save: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Save the model as JSON.")
    ] = None,
    **options: Any,
) -> "Result":
    """Fit a linear model and print its summary."""
    if save is not None:
        check_output(save, inputs=[data])
    fitted = bh.ols(formula, data, **options)
    if save is not None:
        fitted.save(save)
    return fitted


@command(*READING)
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file written by --save.")],
    data: Data,
    interval: Annotated[
        str, typer.Option(metavar="KIND", help="prediction, for a new row, or confidence.")
    ] = "prediction",
    level: Annotated[
        float | None, typer.Option(metavar="SHARE", help="By default, the model's level.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the data with the predictions."),
    ] = None,
    **options: Any,
) -> "Result":
    """Predict each row of new data with a saved model."""
    if output is not None:
        check_output(output, inputs=[model, data])
    forecast = bh.load(model).forecast(data, interval, level, **options)
    return forecast if output is None else forecast.write(output)
