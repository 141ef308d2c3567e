"""The start of the command, and the one place where errors become messages."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib.util import LazyLoader, find_spec, module_from_spec
from itertools import pairwise

from betahat.cli.console import Terminal
from betahat.cli.parsing import parse
from betahat.commands import COMMANDS
from betahat.errors import BetahatError, OptionError
from betahat.messages import LANGUAGES, Language, Text, worded_for
from betahat.version import __version__


def main(arguments: Sequence[str] | None = None) -> None:
    # In an ASCII locale, a formula's Hangul arrives as escaped bytes. Paths must stay so.
    words = [
        os.fsencode(word).decode(errors="replace")
        if "~" in word and not word.isprintable()
        else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    # Starting up makes many objects and no garbage: searching them takes a tenth of a small fit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Help and the errors of parsing need the language too, so it is looked up first.
    lower = [word.lower() for word in words]
    pairs = [*pairwise(lower), *(tuple(word.split("=", 1)) for word in lower)]
    language: Language = next((code for code in LANGUAGES if ("--lang", code) in pairs), "en")
    console = Terminal(language, as_json="--json" in words)
    with worded_for("command"):
        try:
            _dispatch(words, console)
        except BetahatError as error:
            console.complain(error.text)
            sys.exit(2)
        except MemoryError:
            console.complain(Text("command.out_of_memory"))
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)
    sys.exit(0 if words else 2)


def _dispatch(words: list[str], console: Terminal) -> None:
    if words and words[0].startswith("--lang"):
        taken = 1 if "=" in words[0] else 2
        words = [*words[taken:], *words[:taken]]
    name = words[0] if words else ""
    if name == "--version":
        console.say(f"betahat {__version__}")
    elif name in ("", "--lang") or name.startswith("--lang=") or {"-h", "--help"} & {*words}:
        from betahat.cli.help import help_page

        console.say(help_page(COMMANDS.get(name), console.language))
    elif name in COMMANDS:
        parsed = parse(COMMANDS[name], words[1:])
        _postpone("numpy.f2py", "numpy.testing")
        from betahat.cli.running import carry_out

        carry_out(COMMANDS[name], parsed, console)
    else:
        from difflib import get_close_matches

        closest = get_close_matches(name, COMMANDS, n=3, cutoff=0)
        raise OptionError(Text("command.unknown_command", name=name, closest=closest))


def _postpone(*names: str) -> None:
    """Load these modules only if they are used.

    SciPy imports every part of NumPy, and those that no fit needs take a tenth of a small one.
    """
    for name in names:
        if name not in sys.modules and (spec := find_spec(name)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            package, _, attribute = name.rpartition(".")
            setattr(sys.modules[package], attribute, module)
