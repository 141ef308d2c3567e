"""The command, or the Python, that gives a result again. Both name the file but not its folder."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.commands import COMMANDS, LOOK, Outputs, declared
from betahat.demo import FORMULA as DEMO_FORMULA
from betahat.messages import Text
from betahat.results.origin import Origin
from betahat.tables import Block, Code, Paragraph
from betahat.version import __version__

_IMPORT = "import betahat as bh\n\n"
_ARRAYS = {"weights": "sample_weight", "cluster": "cluster"}
_QUOTED = re.compile(r"""`[^`]+`|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|“[^”]*”|‘[^’]*’""")
_BARE = re.compile(r"[\w./:=+-]+")
# Windows knows only double quotes. Within them, these still mean something to one shell or another.
_EXPANDED = re.compile(r'[$`"“”\\%\x00-\x1f]|!(?!=)')


def command_line(origin: Origin) -> str:
    """The origin as a command; empty if no one line serves both cmd.exe and a POSIX shell."""
    command, options = COMMANDS[origin.command], dict(origin.options)
    if "where" in options:
        options["where"] = for_shells(options["where"])
    for name in options.keys() & {"derive", "searched"}:
        options[name] = {k: for_shells(text) for k, text in options[name].items()}
    words = ["betahat", command.name]
    if origin.data_name:
        words.append("./" * origin.data_name.startswith("-") + origin.data_name)
    own = [item for name in command.arguments if name in options for item in _items(options[name])]
    # A leading space keeps an argument from being taken for an option.
    arguments = map(_one_line, [*origin.formulas, *own])
    words += [" " * text.startswith("-") + text for text in arguments]
    short = {k: each.aliases[0] for k, each in declared(Outputs, *LOOK).items() if each.aliases}
    for name, value in options.items():
        if name not in command.arguments:
            words += _flags(short.get(name, f"--{name.replace('_', '-')}"), value)
    # In NAME=EXPRESSION, the name ends at the first equals sign.
    is_cut = any("=" in name for name in options.get("derive", ()))
    if origin.variants or is_cut or any(map(_EXPANDED.search, words)):
        return ""
    return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in words)


def python_code(origin: Origin) -> str:
    """The origin as a script, in which a table in memory is called `data`."""
    return f"{_IMPORT}{'fit' if origin.command == 'fit' else 'result'} = {_call(origin)}"


def closing(origins: Sequence[Origin], file_name: str, options: Mapping[str, Any]) -> list[Block]:
    """The end of a report: how to make it again, and from what. `options` are the report's."""
    names = list(dict.fromkeys(origin.data_name for origin in origins if origin.data_name))
    if names:
        made = Text("report.made_from_file", version=__version__, data=names)
    else:
        made = Text("report.made", version=__version__)
    again = _as_command(origins, file_name, options) or _as_python(origins, file_name, options)
    return [Paragraph(made, aside=True), Code(again)]


def _as_command(origins: Sequence[Origin], file_name: str, look: Mapping[str, Any]) -> str | None:
    first = origins[0]
    if first.command == "demo":
        return command_line(replace(first, options={**look, "output": file_name}))
    asked = [(each.command, each.data_name, each.options) for each in origins]
    # No command takes a list of files, or reports one fit of several alone.
    needs_python = any(
        each.holder or each.group or each.model or _listed_files(each) for each in origins
    )
    if needs_python or first.variants or not first.data_name or asked.count(asked[0]) < len(asked):
        return None
    if len(origins) > 1 and first.command != "fit":
        return None
    command, flag = ("report", "output") if first.command == "fit" else (first.command, "report")
    if flag not in COMMANDS[command].writes:
        return None
    formulas = tuple(formula for origin in origins for formula in origin.formulas)
    options = {**first.options, **look, flag: file_name}
    return command_line(Origin(command, formulas, first.data_name, options=options))


def _as_python(origins: Sequence[Origin], file_name: str, look: Mapping[str, Any]) -> str:
    arguments = ", ".join([_literal(file_name), *_keywords(look)])
    if len(origins) == 1:
        return f"{_IMPORT}{_call(origins[0])}.report({arguments})"
    # Results share a section of a chapter only if they come from one and the same fit.
    fits: dict[str, str] = {}

    def named(fit: Origin) -> str:
        return fits.setdefault(_call(fit), f"fit{len(fits) + 1}")

    calls = [named(each) if each.command == "fit" else _call(each, named) for each in origins]
    lines = [*(f"{name} = {call}" for call, name in fits.items()), "bh.report(["]
    return _IMPORT + "\n".join([*lines, *(f"    {call}," for call in calls), f"], {arguments})"])


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _flags(flag: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, items in value.items() for item in _items(items)]
    for item in _items(value):
        if isinstance(item, bool):
            yield from [flag] * item
        elif str(item).startswith("-") and flag.startswith("--"):
            yield f"{flag}={item}"
        else:
            yield from (flag, "tab" if item == "\t" else str(item))


def _one_line(formula: str) -> str:
    return re.sub(r"\s*[\r\n\t]\s*", " ", formula.strip())


def for_shells(expression: str) -> str:
    """The same expression with single quotes, as only those pass through every shell.

    A report's formula is not respelled, as its terms would get other names.
    """

    def respelled(found: re.Match[str]) -> str:
        mark, inner = found[0][0], found[0][1:-1]
        if "'" in inner or "\\" in inner:
            return found[0]
        return f"Q('{inner}')" if mark == "`" else f"'{inner}'"

    return _one_line(_QUOTED.sub(respelled, expression))


def _call(origin: Origin, of_fit: Callable[[Origin], str] | None = None) -> str:
    """`of_fit` spells the fit whose method is called."""
    of_fit = of_fit or _call
    if origin.command == "demo":
        return f"bh.fit({_literal(DEMO_FORMULA)}, bh.demo_data())"
    command, options = COMMANDS[origin.command], origin.options
    data = _literal(_listed_files(origin) or origin.data_name) if origin.data_name else "data"
    if origin.model is not None:
        new = data if origin.data_name else "new_data"
        words = [new] * options.keys().isdisjoint(["horizon", "data"]) + _keywords(options)
        return f"{of_fit(origin.model)}.forecast({', '.join(words)})"
    if command.is_method:
        names = [*command.arguments, *command.own_options()]
        own = {k: v for k, v in options.items() if k in names}
        rest = {k: v for k, v in options.items() if k not in own}
        fit = of_fit(replace(origin, command="fit", options=rest))
        method = "picture" if command.name == "plot" else command.python_name
        return f"{fit}.{method}({', '.join(_keywords(own))})"
    if group := origin.group:
        asked = {**options, "by": group["by"], "where": group["where"]}
        given = {name: value for name, value in asked.items() if value is not None}
        whole = _call(replace(origin, formulas=(group["formula"],), options=given, group=None))
        labels = [*map(_literal, group["labels"])]
        return f"{whole}.fit({labels[0] if len(labels) == 1 else '(' + ', '.join(labels) + ')'})"
    if origin.holder == "from_sklearn":
        arrays = [f"{array}={array}" for name, array in _ARRAYS.items() if name in options]
        plain = _keywords({k: v for k, v in options.items() if k not in _ARRAYS})
        return f"bh.from_sklearn({', '.join(['model', 'X', 'y', *arrays, *plain])})"
    if origin.holder:
        whole = _call(replace(origin, command=origin.holder, holder=None))
        has_several = origin.holder in ("compare", "moderate", "mediate")
        return whole + (f".fits[{origin.position}]" if has_several else ".fit")
    if origin.variants:
        own = {name: options[name] for name in command.own_options() if name in options}
        shared = {name: value for name, value in options.items() if name not in own}
        models = [
            _literal(formula)
            if formula.lstrip().startswith("+")
            else _call(
                replace(
                    origin,
                    command="fit",
                    formulas=(formula,),
                    options={**shared, **variant},
                    variants=(),
                )
            )
            for formula, variant in zip(origin.formulas, origin.variants, strict=True)
        ]
        fitted = f"[{', '.join(models)}]" if "formulas" in command.arguments else models[0]
        words = [fitted, *_keywords(own)]
        return f"bh.{command.python_name}({', '.join(words)})"
    function = "ols_by" if command.name == "fit" and "by" in options else command.python_name
    formulas = [origin.formulas] if "formulas" in command.arguments else origin.formulas
    arguments = [*formulas, *(options[name] for name in command.arguments if name in options)]
    keywords = _keywords({k: v for k, v in options.items() if k not in command.arguments})
    return f"bh.{function}({', '.join([*map(_literal, arguments), data, *keywords])})"


def _listed_files(origin: Origin) -> list[str]:
    """The files' names, if the data's own name is no file or pattern but `first … last`."""
    paths = origin.paths[: len(origin.paths) - len(origin.model.paths if origin.model else ())]
    is_list = len(paths) > 1 and " … " in (origin.data_name or "")
    return [path.name for path in paths] if is_list else []


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in options.items()]


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
