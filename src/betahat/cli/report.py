"""`betahat report`, and the `--report` option of the commands whose results can be reported."""

import inspect
import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import betahat as bh
from betahat import tables
from betahat.cli import console
from betahat.cli.options import FITTING, READING, Data, command
from betahat.errors import OptionError
from betahat.messages import Text

if TYPE_CHECKING:
    from betahat.results.base import Result

_FORMATS = ", ".join(tables.SUFFIXES)


def _declared(
    *,
    report: Annotated[
        str | None, typer.Option(metavar="FILE", help=f"Also write a report: {_FORMATS}.")
    ] = None,
    style: Annotated[
        str,
        typer.Option("--style", metavar="STYLE", help="The report's tables: summary, apa or spss."),
    ] = "summary",
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LABEL", help="A display label. May be repeated."),
    ] = None,
    digits: Annotated[
        int | None, typer.Option(metavar="N", help="Decimal places in the report.")
    ] = None,
    stars: Annotated[
        bool, typer.Option("--stars", help="Star p < .05, .01 and .001 in the report.")
    ] = False,
) -> None:
    """The options that several commands share, as a signature."""


_REPORT, *_LOOK = inspect.signature(_declared).parameters.values()


@command(*_LOOK, *FITTING, *READING)
def report(
    data: Data,
    formulas: Annotated[
        list[str], typer.Argument(metavar="FORMULA...", help="Several are set side by side.")
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help=_FORMATS)],
    **options: Any,
) -> None:
    """Write a report to hand in: web page, Word, Excel, LaTeX, Markdown or picture."""
    from betahat.api.inputs import chosen, reading_of
    from betahat.data import open_source

    look = _checked(output, data, options)
    # Opened once, as standard input cannot be read again for the next formula.
    source = open_source(data, reading_of(chosen(options)))
    tables.check_target(output, source.paths)
    path = bh.report([bh.ols(formula, source, **options) for formula in formulas], output, **look)
    if console.preferences.as_json:
        print(json.dumps({"path": str(path), "notes": []}))
    else:
        announce(path)


def reportable(function: Callable[..., "Result"]) -> Callable[..., "Result"]:
    """Give a command, beneath `command`, the option `--report` and those of a report's look."""

    @wraps(function)
    def run(*, report: str | None, **arguments: Any) -> "Result":
        look = _checked(report, arguments["data"], arguments)
        result = function(**arguments)
        if report is not None:
            announce(result.report(report, **look), aside=True)
        return result

    own = [
        p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD
    ]
    run.__signature__ = inspect.Signature([*own, _REPORT, *_LOOK])  # type: ignore[attr-defined]
    return run


def announce(path: Path, *, aside: bool = False) -> None:
    """`aside` keeps the message out of a result on standard output."""
    message = Text("report.written", path=str(path)).render(console.preferences.language)
    print(message, file=sys.stderr if aside else sys.stdout)


def _checked(path: str | None, data: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take a report's options out of `options`, and refuse a bad one before any work is done."""
    look = {name: options.pop(name) for name in ("style", "digits", "stars")}
    labels = dict(map(_label, options.pop("label") or ()))
    if path is not None:
        from betahat.results.reports.look import Look

        Look(**look)
        tables.check_target(path, [data])
    return {**look, "labels": labels, "lang": console.preferences.language}


def _label(typed: str) -> tuple[str, str]:
    """A name may hold a comparison in brackets, and a label anything at all."""
    depth = 0
    for position, letter in enumerate(typed):
        depth += (letter in "([") - (letter in ")]")
        if letter == "=" and position and depth <= 0:
            return typed[:position], typed[position + 1 :]
    raise OptionError(Text("report.bad_label", value=typed))
