"""From the table of commands to the library: a command's call, and a function's keywords."""

import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

import betahat as bh
from betahat.commands import COMMANDS, FITTING, LOOK, READING, Command, LanguageOption, declared

# The public functions whose options are not those of a command of their name.
_GROUPS: Mapping[str, tuple[Any, ...]] = {
    "fit": (*FITTING, *READING),
    "ols": ("design.options:Options", *READING),
    "ols_by": ("design.options:Options", *READING),
    "load": READING,
    "report": (*LOOK, LanguageOption),
}


def run(command: Command, given: Mapping[str, Any]) -> Any:
    """The result of a command's function, for its arguments and options by name."""
    options = dict(given)
    data = options.pop("data")
    if not command.is_method:
        arguments = [options.pop(name) for name in command.arguments if name != "data"]
        is_grouped = command.name == "fit" and options.get("by")
        function: Any = bh.ols_by if is_grouped else getattr(bh, command.python_name)
        return function(*arguments, data, **options)
    names = [*command.arguments[2:], *command.own_options()]
    own = {name: options.pop(name) for name in names if name in options}
    return getattr(bh.fit(options.pop("formula"), data, **options), command.python_name)(**own)


def spell_out_options(function: Callable[..., Any]) -> None:
    """Put the keywords that `**options` stands for into a function's signature and docstring."""
    name = function.__name__
    if name not in _GROUPS and name not in COMMANDS:
        return
    options = declared(*_GROUPS[name]) if name in _GROUPS else COMMANDS[name].options()
    signature = inspect.signature(function)
    own = {k: p for k, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD}
    keywords = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=each.default, annotation=each.annotation)
        for key, each in options.items()
        if key not in own
    ]
    function.__signature__ = signature.replace(parameters=[*own.values(), *keywords])  # type: ignore[attr-defined]
    text = inspect.cleandoc(function.__doc__ or "")
    lines = [f"{k}: {each.help()}" for k, each in options.items() if f"\n{k}: " not in text]
    function.__doc__ = "\n".join([text, "", *lines])
