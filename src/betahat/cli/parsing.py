"""From the words of a command line to a command's arguments and options."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from betahat.commands import FITTING, READING, Command, LanguageOption, Outputs, declared
from betahat.errors import OptionError
from betahat.messages import Mention, Text
from betahat.options import Option, option, options_of

# `betahat report` names its file with one of these, and the other commands with the other.
_MEANT = {"-o": "--report", "--output": "--report", "--report": "--output"}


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
    """What was given, by its name in the library."""
    flags = {name: each for group in sections(command).values() for name, each in group.items()}
    arguments, typed = _split(words, {f: o for o in flags.values() for f in (o.flag, *o.aliases)})
    given: dict[str, Any] = {}
    for name, each in command.positional().items():
        if arguments:
            count = len(arguments) if each.is_repeatable else 1
            given[name], arguments = _value(each, arguments[:count]), arguments[count:]
        elif name not in command.optional:
            raise OptionError(Text("command.needs_argument", name=each.shown, usage=usage(command)))
    if arguments and command.rest:
        typed[command.rest] = [*arguments, *typed.get(command.rest, ())]
    elif arguments:
        raise OptionError(Text("command.extra_arguments", words=arguments, usage=usage(command)))
    for name, values in typed.items():
        value = _value(each := flags[name], values)
        given[name] = each.checked(value) if each.choices or each.limits else value
    return given


def usage(command: Command) -> str:
    arguments = [
        f"[{a.shown}]" if a.name in command.optional else a.shown + "..." * a.is_repeatable
        for a in command.positional().values()
    ]
    arguments += [f"[{command.own_options()[command.rest].shown}...]"] if command.rest else []
    return " ".join([command.name, *arguments, "[OPTIONS]"])


def _split(
    words: Sequence[str], flags: Mapping[str, Option]
) -> tuple[list[str], dict[str, list[str]]]:
    """The arguments, and the values of each option.

    `argparse` would refuse a value such as `-9x`, and `getopt` would take `--keep` for
    `--keep-rows`. Neither can word its errors in Korean.
    """
    arguments: list[str] = []
    typed: dict[str, list[str]] = {}
    for word in (remaining := iter(words)):
        is_equation = "=" in word and word[:2] not in ("--", *flags)
        if word == "--":
            arguments += remaining
        elif word == "-" or is_equation or not word.startswith("-"):
            arguments.append(word)
        else:
            is_long = word.startswith("--")
            flag, joined, value = word.partition("=") if is_long else (word[:2], word[2:], word[2:])
            if (each := flags.get(flag)) is None:
                from difflib import get_close_matches

                closest = get_close_matches(_MEANT.get(flag, flag), flags, n=3, cutoff=0)
                raise OptionError(Text("command.unknown_flag", flag=flag, closest=closest))
            if each.is_switch and joined:
                raise OptionError(Text("command.takes_no_value", flag=flag))
            found = value if joined or each.is_switch else next(remaining, None)
            if found is None:
                raise OptionError(Text("command.needs_value", flag=flag, form=each.shown))
            typed.setdefault(each.name, []).append(found)
    return arguments, typed


def _value(each: Option, typed: list[str]) -> Any:
    if each.is_switch:
        return True
    if each.parse:
        return each.parse(typed)
    if each.is_mapping:
        return dict(_pair(each, word) for word in typed)
    if each.is_repeatable:
        return [_single(each, word) for word in typed]
    return _single(each, typed[-1])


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
