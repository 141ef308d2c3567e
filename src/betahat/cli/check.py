"""`betahat check`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*FITTING, *READING)
@reportable
def check(
    data: Data,
    formula: Formula,
    anova_type: Annotated[
        str, typer.Option(metavar="TYPE", help="Sums of squares of type 1, 2 or 3.")
    ] = "2",
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write the data with each row's influence."
        ),
    ] = None,
    **options: Any,
) -> "Result":
    """Check a model: its assumptions, VIF, ANOVA, influential rows and fragile coefficients."""
    from betahat.inference import anova

    number = anova.anova_type(anova_type)
    if output is not None:
        from betahat.data.write.writing import check_table_output

        check_table_output(output, [data])
    checks: Any = bh.ols(formula, data, **options).check(number)
    result: Result = checks if output is None else checks.write(output)
    return result
