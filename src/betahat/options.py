"""How an option is declared.

A group of options is a frozen dataclass that derives from `OptionGroup`. Each field's annotation
and its `option(...)` give the keyword, the flag, the HTTP field and the page's choices. Its label
and help are `<name>.label` and `<name>.help` in the catalogue `options.toml`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, Self, Union, cast, get_args, get_origin

from betahat.errors import OptionError, require_choice
from betahat.lazy import cached_property
from betahat.messages import Language, Mention, Text


@dataclass(frozen=True)
class Option:
    default: Any = None
    choices: tuple[Any, ...] = ()
    """All the values that it takes. Text is matched in any letter case."""
    limits: tuple[float, float] | None = None
    """A whole number may equal them; any other number must lie strictly between them."""
    column: bool = False
    """Whether it names a column of the data."""
    bare: bool = False
    """Whether a single value of this repeatable option stands alone, and not in a tuple."""
    http: bool = True
    """False for whatever names a path or an address, which a request must not choose."""
    placeholder: str = ""
    aliases: tuple[str, ...] = ()
    """Further flags."""
    parse: Callable[[Any], Any] | None = None
    """Turns what was typed after the flag into the value, where its type does not say how."""
    words: str = ""
    """Its entry in the catalogue, where its name means something else in another command."""
    name: str = ""
    annotation: Any = None
    """By default, that of its field."""

    @cached_property
    def types(self) -> list[type]:
        """Of a single value, in the order in which typed text is tried."""
        return [kind for kind in _parts(self.annotation) if kind in (bool, int, float, str)]

    @cached_property
    def is_repeatable(self) -> bool:
        return tuple in _parts(self.annotation)

    @property
    def is_mapping(self) -> bool:
        return Mapping in _parts(self.annotation)

    @property
    def is_switch(self) -> bool:
        return self.types == [bool]

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def shown(self) -> str:
        """What stands for its value in the command's help."""
        if self.placeholder or self.is_mapping:
            return self.placeholder or "NAME=VALUE"
        return "COLUMN" if self.column else "N" if self.types[0] is int else self.name.upper()

    @property
    def label(self) -> Text:
        return Text(f"options.{self.words or self.name}.label")

    @property
    def about(self) -> Text:
        return Text(f"options.{self.words or self.name}.help")

    def help(self, language: Language = "en") -> str:
        parts = [self.about]
        if self.choices:
            parts.append(Text("common.choices", choices=[_quoted(c) for c in self.choices]))
        if self.default not in (None, ()) and self.default is not False:
            parts.append(Text("common.default", value=self.default))
        return " ".join(part.render(language) for part in parts)

    def checked(self, value: Any) -> Any:
        """The value in its one spelling. `None` stands for the default."""
        if value is None:
            return self.default
        if self.is_repeatable and not isinstance(value, Mapping):
            is_several = isinstance(value, Iterable) and not isinstance(value, str)
            values = tuple(map(self._single, value if is_several else [value]))
            if self.bare and len(values := tuple(dict.fromkeys(values))) < 2:
                return values[0] if values else self.default
            return values
        return self._single(value)

    def _single(self, value: Any) -> Any:
        if choices := self.choices or ((True, False) if self.is_switch else ()):
            value = next((c for c in choices if str(c).lower() == str(value).lower()), value)
            require_choice(self.name, value, choices)
        if self.column and not isinstance(value, str):
            raise OptionError(Text("fitting.option_needs_column", option=Mention(self.name)))
        if self.limits:
            low, high = self.limits
            said = {"option": Mention(self.name), "value": str(value), "low": low, "high": high}
            if float in self.types:
                if not (isinstance(value, Real) and low < float(value) < high):
                    raise OptionError(Text("common.bad_number", **said))
            elif isinstance(value, bool) or not (
                isinstance(value, Integral) and low <= int(value) <= high
            ):
                raise OptionError(Text("common.bad_whole_number", **said))
        return value


def option(default: Any = None, *, choices: Sequence[Any] = (), **more: Any) -> Any:
    """A field of an `OptionGroup`; `more` are the other fields of `Option`.

    The annotation says what it takes: `bool` is a switch, `tuple[str, ...]` may be repeated, and
    `Mapping[str, str]` is repeated as NAME=VALUE.
    """
    return field(default=default, metadata={"option": Option(default, tuple(choices), **more)})


@dataclass(frozen=True)
class OptionGroup:
    """A subclass that has rules of its own calls `super().__post_init__()` first."""

    def __post_init__(self) -> None:
        for name, declared in options_of(type(self)).items():
            if (value := getattr(self, name)) is not declared.default:
                object.__setattr__(self, name, declared.checked(value))

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """The group, from options among which some may belong to other groups."""
        own = {name: given[name] for name in options_of(cls) if name in given}
        return cls(**own) if own else cast(Self, _defaults(cast(Any, cls)))


@cache
def _defaults(group: Any) -> Any:
    """Made once, since checking every option is a good part of a small fit's time."""
    return group()


def options_of(*groups: Any) -> dict[str, Option]:
    """The options that dataclasses declare, by name. Groups that share one must agree on it."""
    return _declared(groups).copy()


@cache
def _declared(groups: tuple[Any, ...]) -> dict[str, Option]:
    return {
        each.name: replace(found, name=each.name, annotation=found.annotation or each.type)
        for group in groups
        for each in fields(group)
        if (found := each.metadata.get("option"))
    }


def given_among(options: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """The options that the caller gave, even at their defaults. An unknown one is refused."""
    for name in options.keys() - known.keys():
        raise OptionError(Text("fitting.unknown_option", name=name, options=list(known)))
    return {name: value for name, value in options.items() if value is not None}


def changed(given: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """Those of the given options that differ from their defaults, each in its one spelling."""
    values = {name: each.checked(given[name]) for name, each in known.items() if name in given}
    return {name: value for name, value in values.items() if value not in (known[name].default, {})}


def _quoted(choice: Any) -> str:
    return str(choice) if str(choice)[0].isalnum() else f'"{choice}"'


def _parts(annotation: Any) -> list[Any]:
    origin = get_origin(annotation)
    inner = [part for argument in get_args(annotation) for part in _parts(argument)]
    return inner if origin in (Union, UnionType) else [origin or annotation, *inner]
