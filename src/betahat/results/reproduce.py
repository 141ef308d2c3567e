"""The command, or the Python, that gives a result again. Both name the file but not its folder."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.messages import Text
from betahat.results.origin import Origin
from betahat.tables import Block, Code, Paragraph
from betahat.version import __version__

_FUNCTIONS = {"fit": "ols", "report": "ols"}
# Commands that are methods of a fit, with the options that are the method's and not the fit's.
_METHODS = {
    "anova": ("type",),
    "check": ("anova_type",),
    "effect-sizes": (),
    "means": ("term", "by", "at"),
    "slopes": ("term", "by", "at"),
    "test": ("hypothesis",),
}
_ARGUMENTS = ("term", "hypothesis")
_ARRAYS = {"weights": "sample_weight", "cluster": "cluster"}
_SHELL_NAMES = {"labels": "label"}
_BARE = re.compile(r"[\w./:=+-]+")
# Within double quotes, these still mean something to a POSIX shell or to Windows.
_EXPANDED = re.compile(r'[$`"\\!%]')


def command_line(origin: Origin) -> str:
    """The origin as a command. Its data must be a file."""
    words = ["betahat", origin.command]
    if origin.data_name:
        words.append("./" * origin.data_name.startswith("-") + origin.data_name)
    options = dict(origin.options)
    own = [name for name in _METHODS.get(origin.command, ()) if name in _ARGUMENTS]
    arguments = [*map(_one_line, origin.formulas), *map(options.pop, own)]
    # A leading space keeps an argument from being taken for an option.
    words += [" " * argument.startswith("-") + argument for argument in arguments]
    for name, value in options.items():
        words += _flags(_SHELL_NAMES.get(name, name).replace("_", "-"), value)
    return " ".join(map(_quoted, words))


def python_code(origin: Origin) -> str:
    """The origin as a script, in which a table in memory is called `data`."""
    name = "fit" if origin.command in _FUNCTIONS else "result"
    return f"import betahat as bh\n\n{name} = {_call(origin)}"


def closing(origins: Sequence[Origin], file_name: str, options: Mapping[str, Any]) -> list[Block]:
    """The end of a report: how to make it again, and from what. `options` are the report's."""
    names = list(dict.fromkeys(origin.data_name for origin in origins if origin.data_name))
    if names:
        made = Text("report.made_from_file", version=__version__, data=names)
    else:
        made = Text("report.made", version=__version__)
    return [Paragraph(made, aside=True), Code(_again(origins, file_name, options))]


def _again(origins: Sequence[Origin], file_name: str, options: Mapping[str, Any]) -> str:
    first = origins[0]
    is_alike = all((o.data_name, o.options) == (first.data_name, first.options) for o in origins)
    # No command takes a list of files, or reports one fit of a search or a comparison alone.
    needs_python = any(origin.holder or _listed_files(origin) for origin in origins)
    if first.command == "demo" or (first.data_name and is_alike and not needs_python):
        command = (
            "report" if first.command == "fit" and "by" not in first.options else first.command
        )
        output = {"output" if command in ("report", "demo") else "report": file_name}
        formulas = tuple(formula for origin in origins for formula in origin.formulas)
        given = {**first.options, **options, **output}
        if all(origin.command == "fit" for origin in origins[1:]):
            return command_line(Origin(command, formulas, first.data_name, options=given))
    arguments = ", ".join([_literal(file_name), *_keywords(options)])
    if len(origins) == 1:
        return f"{_call(first)}.report({arguments})"
    return "\n".join(["bh.report([", *(f"    {_call(o)}," for o in origins), f"], {arguments})"])


def _flags(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        lists = {key: item if isinstance(item, list) else [item] for key, item in value.items()}
        value = [f"{key}={item}" for key, items in lists.items() for item in items]
    for item in value if isinstance(value, list | tuple | set | frozenset) else [value]:
        if isinstance(item, bool):
            yield from [f"--{name}"] if item else []
        elif str(item).startswith("-"):
            yield f"--{name}={item}"
        else:
            yield from (
                "-o" if name == "output" else f"--{name}",
                "tab" if item == "\t" else str(item),
            )


def _one_line(formula: str) -> str:
    return re.sub(r"\s*[\r\n\t]\s*", " ", formula.strip())


def _quoted(word: str) -> str:
    """Double quotes wherever they are safe, because Windows knows no others."""
    if _BARE.fullmatch(word):
        return word
    return shlex.quote(word) if _EXPANDED.search(word) else f'"{word}"'


def _call(origin: Origin) -> str:
    if origin.command in _METHODS:
        own = {k: v for k, v in origin.options.items() if k in _METHODS[origin.command]}
        rest = {k: v for k, v in origin.options.items() if k not in own}
        fit = _call(replace(origin, command="fit", options=rest))
        return f"{fit}.{origin.command.replace('-', '_')}({', '.join(_keywords(own))})"
    if origin.holder == "from_sklearn":
        given = [array for name, array in _ARRAYS.items() if name in origin.options]
        plain = {k: v for k, v in origin.options.items() if k not in _ARRAYS}
        arguments = ["model", "X", "y", *(f"{array}={array}" for array in given), *_keywords(plain)]
        return f"bh.from_sklearn({', '.join(arguments)})"
    if origin.holder:
        whole = _call(replace(origin, command=origin.holder, holder=None))
        return whole + (".fit" if origin.holder == "select" else f".fits[{origin.position}]")
    function = (
        "ols_by" if "by" in origin.options else _FUNCTIONS.get(origin.command, origin.command)
    )
    formulas = (
        [_literal(list(origin.formulas))]
        if origin.command == "compare"
        else [*map(_literal, origin.formulas)]
    )
    data = _literal(_listed_files(origin) or origin.data_name) if origin.data_name else "data"
    return f"bh.{function}({', '.join([*formulas, data, *_keywords(origin.options)])})"


def _listed_files(origin: Origin) -> list[str]:
    """The files' names, if the data's own name is no file or pattern but `first … last`."""
    is_list = len(origin.paths) > 1 and " … " in (origin.data_name or "")
    return [path.name for path in origin.paths] if is_list else []


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in options.items()]


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)
