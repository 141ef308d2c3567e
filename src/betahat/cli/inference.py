"""`betahat test`, `anova`, `effect-sizes`, `means` and `slopes`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat.cli.options import FITTING, READING, Data, Formula, command
from betahat.cli.report import reportable
from betahat.errors import OptionError
from betahat.messages import Text

if TYPE_CHECKING:
    from betahat.results.base import Result

By = Annotated[
    list[str] | None,
    typer.Option(metavar="TERM", help="Give them at each value of this. May be repeated."),
]
At = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Set a predictor, such as age=30,60. May be repeated."),
]


@command(*FITTING, *READING)
@reportable
def test(
    data: Data,
    formula: Formula,
    hypotheses: Annotated[
        list[str], typer.Argument(metavar="HYPOTHESIS...", help='Such as "a = b, 2*c = 1".')
    ],
    **options: Any,
) -> "Result":
    """Test linear equations in the coefficients together."""
    return bh.ols(formula, data, **options).test(hypotheses)


@command(*FITTING, *READING)
@reportable
def anova(
    data: Data,
    formula: Formula,
    type: Annotated[
        str, typer.Option("--type", metavar="N", help="Sums of squares: 1, 2 (default) or 3.")
    ] = "2",
    **options: Any,
) -> "Result":
    """Test each term: the analysis of variance, with partial eta squared."""
    from betahat.inference.anova import anova_type

    number = anova_type(type)
    return bh.ols(formula, data, **options).anova(number)


@command(*FITTING, *READING)
@reportable
def effect_sizes(data: Data, formula: Formula, **options: Any) -> "Result":
    """Give standardized betas, partial correlations and tolerances."""
    return bh.ols(formula, data, **options).effect_sizes()


@command(*FITTING, *READING)
@reportable
def means(
    data: Data,
    formula: Formula,
    term: Annotated[str, typer.Argument(metavar="TERM", help="A factor, or several as a:b.")],
    by: By = None,
    at: At = None,
    **options: Any,
) -> "Result":
    """Give the adjusted mean of each level, and their differences."""
    values = _values(at)
    return bh.ols(formula, data, **options).means(term, by, values)


@command(*FITTING, *READING)
@reportable
def slopes(
    data: Data,
    formula: Formula,
    term: Annotated[str, typer.Argument(metavar="TERM", help="A numeric predictor.")],
    by: By = None,
    at: At = None,
    **options: Any,
) -> "Result":
    """Give a predictor's slope at each value of those that it interacts with."""
    values = _values(at)
    return bh.ols(formula, data, **options).slopes(term, by, values)


def _values(typed: list[str] | None) -> dict[str, list[str]] | list[str] | None:
    """Values by name, or values alone. A name may hold `=` within brackets."""
    if not typed or not any("=" in each for each in typed):
        return typed or None
    values: dict[str, list[str]] = {}
    for each in typed:
        if not (named := re.fullmatch(r"((?:[^=(]|\(.*?\))+)=(.*)", each)):
            raise OptionError(Text("inference.at_needs_names"))
        values.setdefault(named[1].strip(), []).append(named[2].strip())
    return values
