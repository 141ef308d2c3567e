"""The list of subcommands, and the one place where errors become messages."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from betahat.cli import console
from betahat.errors import BetahatError
from betahat.messages import Text, worded_for
from betahat.version import __version__

# Each command is the function of its name in this module of the package.
COMMANDS = {
    "demo": "demo",
    "describe": "describe",
    "fit": "fit",
    "predict": "fit",
    "check": "check",
    "test": "inference",
    "anova": "inference",
    "effect-sizes": "inference",
    "means": "inference",
    "slopes": "inference",
    "plot": "plot",
    "select": "select",
    "validate": "validate",
    "compare": "compare",
    "suggest": "suggest",
    "report": "report",
    "serve": "serve",
}


def build(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in names:
        module = import_module(f"betahat.cli.{COMMANDS[name]}")
        app.command(name)(getattr(module, name.replace("-", "_")))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    # In an ASCII locale, a formula's Hangul arrives as escaped bytes. Paths must stay so.
    arguments = [
        os.fsencode(word).decode(errors="replace")
        if "~" in word and not word.isprintable()
        else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    # Starting up makes many objects and no garbage: searching them takes a tenth of a small fit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console in CP949 or CP1252 cannot print every name that data may hold.
            stream.reconfigure(errors="backslashreplace")
    try:
        # Only the command that was asked for is imported.
        app = build(arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS)
        # Left on, Windows would expand a formula's * and ~ as if they were paths.
        with worded_for("command"):
            app(arguments, prog_name="betahat", windows_expand_args=False)
    except BetahatError as error:
        console.complain(error.text)
        sys.exit(2)
    except MemoryError:
        console.complain(Text("command.out_of_memory"))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"betahat {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Linear regression with its full statistics. Try: betahat demo"""
