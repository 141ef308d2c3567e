"""The pages of `--help`, in either language."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from betahat.cli.parsing import sections, usage
from betahat.commands import COMMANDS, Command
from betahat.messages import Language, Text, catalogue
from betahat.messages.lines import wrap
from betahat.options import Option

Section = tuple[str, list[tuple[str, str]]]


def help_page(command: Command | None, language: Language) -> str:
    """A command's page, or else the list of all commands."""
    if command is None:
        line, about, parts = "COMMAND ...", Text("command.about"), _commands(language)
    else:
        line, about = usage(command), Text(f"commands.{command.name}.help")
        parts = _options(command, language)
    filled = [(heading, rows) for heading, rows in parts if rows]
    widest = max(len(name) for _, rows in filled for name, _ in rows)
    width = min(max(shutil.get_terminal_size().columns, 70), 100)
    lines = wrap(Text("command.usage", usage=line).render(language), width)
    lines += ["", *wrap(about.render(language), width)]
    for heading, rows in filled:
        lines += ["", Text(f"command.heading_{heading}").render(language)]
        for name, words in rows:
            first, *rest = wrap(words, width - widest - 4)
            lines += [f"  {name:{widest}}  {first}", *(" " * (widest + 4) + line for line in rest)]
    return "\n".join(lines)


def _commands(language: Language) -> Iterator[Section]:
    for purpose, listed in groupby(COMMANDS.values(), lambda command: command.purpose):
        yield purpose, [(c.name, Text(f"commands.{c.name}.help").render(language)) for c in listed]


def _options(command: Command, language: Language) -> Iterator[Section]:
    yield "arguments", [(a.shown, a.help(language)) for a in command.positional().values()]
    for heading, options in sections(command).items():
        yield heading, [_row(command, each, language) for each in options.values()]


def _row(command: Command, each: Option, language: Language) -> tuple[str, str]:
    # What `--output` holds differs from command to command.
    if f"{command.name}_{each.name}.help" in catalogue(language, "options"):
        each = replace(each, words=f"{command.name}_{each.name}")
    flags, words = ", ".join([*each.aliases, each.flag]), each.help(language)
    if each.is_repeatable or each.is_mapping:
        words += " " + Text("command.repeatable").render(language)
    return (flags if each.is_switch else f"{flags} {each.shown}"), words
