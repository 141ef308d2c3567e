"""From the words of a command line to a command's arguments and options."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from betahat.commands import FITTING, READING, Command, LanguageOption, Outputs, declared
from betahat.errors import OptionError
from betahat.messages import Mention, Text
from betahat.options import Option, option, options_of


@dataclass(frozen=True)
class _Printing(LanguageOption):
    json: bool = option(False)


def sections(command: Command) -> dict[str, dict[str, Option]]:
    """A command's flags, under the headings of its help."""
    own = command.own_options()
    fitting = declared(*FITTING * command.fits)
    reading = declared(*READING * ("data" in command.arguments))
    outputs = {name: options_of(Outputs)[name] for name in command.writes}
    return {
        "own": own,
        "fitting": {name: each for name, each in fitting.items() if name not in own},
        "reading": {name: each for name, each in reading.items() if name not in own},
        "writing": outputs | command.look_options() | options_of(_Printing),
    }


def parse(command: Command, words: Sequence[str]) -> dict[str, Any]:
    """What was given, by its name in the library. Typer ends the program on a wrong usage."""
    flags = {name: each for group in sections(command).values() for name, each in group.items()}
    typed: dict[str, Any] = {}

    def keep(**values: Any) -> None:
        typed.update(values)

    # Typer takes a while over each flag, and needs the unused ones only to mend a misspelling.
    named = {word.partition("=")[0] for word in words if word.startswith("-")}
    used = [each for each in flags.values() if named & {each.flag, *each.aliases}]
    is_known = named <= {flag for each in used for flag in (each.flag, *each.aliases)}
    parameters = [_argument(a, a.name in command.optional) for a in command.positional().values()]
    if command.rest:
        parameters.append(
            _argument(replace(flags[command.rest], name="rest")).replace(default=None)
        )
    parameters += map(_flag, used if is_known else flags.values())
    keep.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    keep.__annotations__ = {p.name: p.annotation for p in parameters}
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(keep)
    try:
        # Left on, Windows would expand a formula's * and ~ as if they were paths.
        app(words, prog_name=f"betahat {command.name}", windows_expand_args=False)
    except SystemExit as stop:
        if stop.code:
            raise
    if command.rest:
        typed[command.rest] = [*(typed.pop("rest") or ()), *(typed.get(command.rest) or ())]
    known = command.positional() | flags
    given = {k: _value(known[k], v) for k, v in typed.items() if v not in (None, False, [], ())}
    for name in given.keys() & flags.keys():
        if flags[name].choices or flags[name].limits:
            given[name] = flags[name].checked(given[name])
    return given


def _argument(each: Option, is_optional: bool = False) -> Parameter:
    kind = list[str] if each.is_repeatable else str
    annotation = Annotated[kind, typer.Argument(metavar=each.shown)]  # type: ignore[valid-type]
    default = None if is_optional else Parameter.empty
    return Parameter(each.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _flag(each: Option) -> Parameter:
    is_several = each.is_repeatable or each.is_mapping
    kind = bool if each.is_switch else (list[str] if is_several else str) | None
    annotation = Annotated[kind, typer.Option(each.flag, *each.aliases)]  # type: ignore[valid-type]
    default = False if each.is_switch else None
    return Parameter(each.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _value(each: Option, typed: Any) -> Any:
    if each.parse:
        return each.parse(typed)
    if each.is_mapping:
        return dict(_pair(each, word) for word in typed)
    if each.is_repeatable:
        return [_single(each, word) for word in typed]
    return _single(each, typed)


def _single(each: Option, word: str) -> Any:
    for kind in each.types:
        with suppress(ValueError):
            return kind(word)
    key = "command.needs_number" if float in each.types else "command.needs_whole_number"
    raise OptionError(Text(key, option=Mention(each.name), value=word))


def _pair(each: Option, word: str) -> tuple[str, str]:
    """A name may hold a comparison in brackets, and a value anything at all."""
    depth = 0
    for position, letter in enumerate(word):
        depth += (letter in "([") - (letter in ")]")
        if letter == "=" and position and depth <= 0:
            return word[:position].strip(), word[position + 1 :].strip()
    said = {"option": Mention(each.name), "value": word, "form": each.shown}
    raise OptionError(Text("command.needs_pair", **said))
