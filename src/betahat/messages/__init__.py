"""Everything that betahat says, in each language and for each interface.

A language is a folder of TOML files, one per subject: the key `formula.unknown_column` is the
entry `unknown_column` of `<language>/formula.toml`. An entry is a `str.format` template, or a
table with the templates `one` and `other`, chosen by the value `count`.

A template never spells a flag or a keyword. It mentions an option as `{@vcov}` or `{@vcov=HC3}`
and a command as `{$suggest}`, and the interface that shows the message words them its own way.

A Korean particle after a value, written `{name}은(는)` or `{name}은`, takes the form that suits the
value. A report puts polite sentences into the written register.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from betahat.messages import korean

Language = Literal["en", "ko"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
Interface = Literal["python", "command", "page", "report"]
INTERFACES: tuple[Interface, ...] = get_args(Interface)

MENTION = re.compile(r"\{([@$])([\w-]+)(?:=([^{}]*))?\}")

# The values that hold names of terms. In a call, as in `C({term})`, a name is there to be typed.
_NAMES = {"response", "term", "terms", "names", "ties", "shifts"}

_interface: ContextVar[Interface] = ContextVar("interface", default="python")


@contextmanager
def worded_for(interface: Interface) -> Iterator[None]:
    """Within this, messages name options and commands as that interface does."""
    token = _interface.set(interface)
    try:
        yield
    finally:
        _interface.reset(token)


@cache
def catalogue(language: Language, subject: str) -> dict[str, Any]:
    """A table that is no plural, such as an option's label and help, gives dotted names."""
    path = Path(__file__).parent / language / f"{subject}.toml"
    entries: dict[str, Any] = {}
    for name, entry in tomllib.loads(path.read_text(encoding="utf-8")).items():
        if isinstance(entry, dict) and "other" not in entry:
            entries |= {f"{name}.{part}": template for part, template in entry.items()}
        else:
            entries[name] = entry
    return entries


class Text:
    """A message whose language is chosen when it is shown.

    A value is a string, a number, another `Text`, or a list of these, which is joined by commas.
    """

    __slots__ = ("key", "values")

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key = key
        self.values = values

    def render(self, language: Language = "en") -> str:
        def worded(found: re.Match[str]) -> str:
            words = _mention(*found.groups()).render(language)
            return words.replace("{", "{{").replace("}", "}}")

        template = self._template(language)
        if language == "ko":
            template = korean.marked(_in_register(template))
        values = {name: _value(value, language) for name, value in self.values.items()}
        filled = MENTION.sub(worded, template).format_map(values)
        return korean.with_particles(filled) if language == "ko" else filled

    def unquoted(self, *, wholly: bool = False) -> "Text":
        """With no backticks in the names that it lists. A formula to be typed keeps them."""
        if type(self) is not Text:
            return self
        names = {k for k in _NAMES & {*self.values} if f"({{{k}}})" not in self._template("en")}
        values = {k: _unquoted(value, wholly or k in names) for k, value in self.values.items()}
        return Text(self.key, **values)

    def mentions(self) -> list["Mention"]:
        """The options that it names, so that a page can offer to set them."""
        own = MENTION.finditer(self._template("en"))
        values = [v if isinstance(v, list | tuple) else [v] for v in self.values.values()]
        texts = [item for items in values for item in items if isinstance(item, Text)]
        texts += [_mention(*found.groups()) for found in own]
        return list(dict.fromkeys(mention for text in texts for mention in text.mentions()))

    def stored(self) -> dict[str, str]:
        """Every wording that it has, which `Spoken(**stored)` brings back."""
        wordings: dict[str, str] = {}
        for language in LANGUAGES:
            for interface in INTERFACES:
                with worded_for(interface):
                    words = self.render(language)
                if wordings.setdefault(language, words) != words:
                    wordings[f"{language}_{interface}"] = words
        return wordings

    def _template(self, language: Language) -> str:
        subject, name = self.key.split(".", 1)
        template = catalogue(language, subject)[name]
        if isinstance(template, dict):
            template = template["one" if self.values["count"] == 1 else "other"]
        return str(template)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return repr(self.render())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and (self.key, self.values) == (other.key, other.values)

    def __hash__(self) -> int:
        return hash(self.key)


class Spoken(Text):
    """A message that was stored in all its wordings, so that it outlives its catalogue entry."""

    def __init__(self, **wordings: str) -> None:
        super().__init__("", **wordings)

    def render(self, language: Language = "en") -> str:
        general = _in_register(self.values.get(language, self.values["en"]))
        return str(self.values.get(f"{language}_{_interface.get()}", general))

    def mentions(self) -> list["Mention"]:
        return []


class Mention(Text):
    """An option, perhaps with a value, as a message's value: `{@vcov=HC3}` chosen at run time."""

    def __init__(self, option: str, value: Any = None) -> None:
        super().__init__("", option=option, value=value)
        self.option, self.value = option, value

    def render(self, language: Language = "en") -> str:
        words, name, value = catalogue(language, "options"), self.option, self.value
        interface = _interface.get()
        # An option with help but no label exists only in the command.
        if interface == "command" or (f"{name}.help" in words and f"{name}.label" not in words):
            flag = f"--{name.replace('_', '-')}"
            if value is None or value is True:
                return flag
            is_bare = re.fullmatch(r"[\w.,:/=+-]+", str(value))
            return f"{flag} {value}" if is_bare else f'{flag} "{value}"'
        if interface == "python":
            literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else value
            return f"`{name}=`" if value is None else f"{name}={literal}"
        label = words.get(f"{name}.label", name)
        if value is None or value is True:
            return Text(f"common.option_in_{interface}", label=label).render(language)
        if interface == "report" and f"{name}.phrase" in words:
            return Text(f"options.{name}.phrase", value=value).render(language)
        choice = words.get(f"{name}.{value}", value)
        return Text(f"common.value_in_{interface}", label=label, value=choice).render(language)

    def mentions(self) -> list["Mention"]:
        return [self]


class _CommandName(Text):
    def render(self, language: Language = "en") -> str:
        interface = _interface.get()
        words = catalogue("en", "commands") | catalogue(language, "commands")
        label = words.get(f"{self.key}.label")
        # A command without a label exists only in the terminal.
        if interface == "command" or label is None:
            return str(words.get(f"{self.key}.command", f"betahat {self.key}"))
        if interface == "python":
            return str(words.get(f"{self.key}.python", f"bh.{self.key}"))
        return Text(f"common.command_in_{interface}", label=label).render(language)

    def mentions(self) -> list[Mention]:
        return []


def _in_register(words: str) -> str:
    return korean.written(words) if _interface.get() == "report" else words


def _mention(sign: str, name: str, value: str | None) -> Text:
    if sign == "$":
        return _CommandName(name)
    is_literal = value is not None and re.fullmatch(r"true|\d+(\.\d+)?", value)
    return Mention(name, json.loads(str(value)) if is_literal else value)


def render(text: Text | str, language: Language = "en") -> str:
    """A message in the language, or a user's own string as it is."""
    return text.render(language) if isinstance(text, Text) else text


def some(items: Sequence[Any], most: int = 10, total: int | None = None) -> Text | list[Any]:
    """The first of many items, as a value that says how many are not shown."""
    shown = list(items[:most])
    rest = (len(items) if total is None else total) - len(shown)
    return Text("common.and_more", items=shown, count=rest) if rest > 0 else shown


def some_rows(names: Sequence[Any], most: int = 10, total: int | None = None) -> Text | list[Any]:
    """`some` for rows, where a row with a frequency may stand several times: `4 (×2)`."""
    counts = Counter(map(str, names[:most]))
    shown = [name if count == 1 else f"{name} (×{count})" for name, count in counts.items()]
    return some(shown, most, (len(names) if total is None else total) - counts.total() + len(shown))


def _unquoted(value: Any, is_name: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_unquoted(item, is_name) for item in value]
    if isinstance(value, Text):
        return value.unquoted(wholly=is_name)
    return re.sub("`([^`]+)`", r"\1", value) if is_name and isinstance(value, str) else value


def _value(value: Any, language: Language) -> Any:
    if isinstance(value, list | tuple):
        return ", ".join(str(_value(item, language)) for item in value)
    return value.render(language) if isinstance(value, Text) else value
