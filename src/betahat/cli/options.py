"""The arguments and options that commands share, each declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from betahat.cli import console
from betahat.errors import require_choice
from betahat.messages import LANGUAGES

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A data file, a quoted glob such as 'parts/*.csv', or - for standard input.",
    ),
]
Formula = Annotated[
    str, typer.Argument(metavar="FORMULA", help='Such as "count ~ C(hour) + temp".')
]


def _option(
    name: str, kind: Any, default: Any, metavar: str | None, text: str
) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(f"--{name}", metavar=metavar, help=text)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=annotation)


def _text(name: str, metavar: str, text: str) -> inspect.Parameter:
    return _option(name, str | None, None, metavar, text)


FITTING = (
    _text("weights", "COLUMN", "Precision weights."),
    _text("vcov", "KIND", "Standard errors: classical (default), HC0, HC1, HC2, HC3 or HAC."),
    _option("lags", int | None, None, "N", "Lags of HAC errors."),
    _text("cluster", "COLUMN", "Clustered standard errors."),
    _text("missing", "RULE", "Rows with gaps: drop (default), impute or error."),
    _option("standardize", bool, False, None, "Put numeric predictors in standard deviations."),
    _option("level", float | None, None, "SHARE", "Level of the intervals (default 0.95)."),
    _text("where", "CONDITION", "Use only the rows that meet this, such as 'hour >= 6'."),
)
READING = (
    _text("encoding", "NAME", "The file's encoding, such as cp949."),
    _text("separator", "CHAR", "The character between fields."),
    _text("decimal", "CHAR", "The decimal mark: . or ,"),
    _text("sheet", "SHEET", "A workbook's sheet, by name or by number from 1."),
    _text("case", "RULE", "Levels that differ only in letter case: merge or keep."),
    _option("na", list[str] | None, None, "TEXT", "A spelling of a gap. May be repeated."),
    _text("dates", "ORDER", "The order in dates such as 03/04/2026: dmy, mdy or ymd."),
    _option(
        "codes",
        list[str] | None,
        None,
        "COLUMN",
        "A labelled SPSS or Stata column to read as numbers, such as q1 or 'q*'. May be repeated.",
    ),
    _text("engine", "NAME", "local (default) or dask."),
    _text("scheduler", "ADDRESS", "The address of a Dask scheduler."),
)
_SHOWING = (
    _option("lang", str, "en", "LANGUAGE", "en or ko."),
    _option("json", bool, False, None, "Print JSON at full precision."),
)


def command(*shared: inspect.Parameter) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """Give a command the `shared` options, as its `**options`, and print the result it returns.

    Every command takes `--lang` and `--json`; one that needs them finds them in
    `console.preferences`.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., None]:
        @wraps(function)
        def run(*, lang: Any, json: bool, **arguments: Any) -> None:
            require_choice("lang", lang, LANGUAGES)
            console.preferences.language, console.preferences.as_json = lang, json
            with console.progress_bar():
                result = function(**arguments)
                text = None if result is None else console.rendered(result)
            if text is not None:
                print(text, flush=True)

        own = inspect.signature(function).parameters.values()
        parameters = [*(p for p in own if p.kind is not p.VAR_KEYWORD), *shared, *_SHOWING]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate
