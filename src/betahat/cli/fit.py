"""`betahat fit` and `betahat predict`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable
from betahat.errors import OptionError
from betahat.messages import Text
from betahat.output import check_output

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*FITTING, *READING)
@reportable
def fit(
    data: Data,
    formula: Formula,
    save: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Save the model as JSON.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Fit each group of rows apart. May be repeated."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="With --by, write the coefficients."),
    ] = None,
    **options: Any,
) -> "Result":
    """Fit a linear model and print its summary."""
    if by:
        if save is not None:
            raise OptionError(Text("groups.cannot_save"))
        return _fit_groups(data, formula, by, output, options)
    if output is not None:
        raise OptionError(Text("groups.output_needs_by"))
    if save is not None:
        check_output(save, inputs=[data])
    fitted = bh.ols(formula, data, **options)
    if save is not None:
        fitted.save(save)
    return fitted


def _fit_groups(
    data: str, formula: str, by: list[str], output: str | None, options: dict[str, Any]
) -> "Result":
    from betahat.data.write.writing import check_table_output

    if output is not None:
        check_table_output(output, inputs=[data])
    fits = bh.ols_by(formula, data, by, **options)
    if output is not None:
        fits.write(output)
    return fits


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
