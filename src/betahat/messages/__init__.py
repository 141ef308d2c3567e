"""Everything that betahat says, in each language.

A language is a folder of TOML files, one per subject: the key `formula.unknown_column` is the
entry `unknown_column` of `<language>/formula.toml`. An entry is a `str.format` template, or a
table with the templates `one` and `other`, chosen by the value `count`.
"""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

Language = Literal["en", "ko"]
LANGUAGES: tuple[Language, ...] = get_args(Language)


@cache
def catalogue(language: Language, subject: str) -> dict[str, Any]:
    path = Path(__file__).parent / language / f"{subject}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))


class Text:
    """A message whose language is chosen when it is shown.

    A value is a string, a number, another `Text`, or a list of these, which is joined by commas.
    """

    __slots__ = ("key", "values")

    def __init__(self, key: str, /, **values: Any) -> None:
        self.key = key
        self.values = values

    def render(self, language: Language = "en") -> str:
        subject, name = self.key.split(".", 1)
        template = catalogue(language, subject)[name]
        if isinstance(template, dict):
            template = template["one" if self.values["count"] == 1 else "other"]
        return str(template).format_map({k: _value(v, language) for k, v in self.values.items()})

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return repr(self.render())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and (self.key, self.values) == (other.key, other.values)

    def __hash__(self) -> int:
        return hash(self.key)


class Spoken(Text):
    """A message that was stored in each language, so that it outlives its catalogue entry."""

    def __init__(self, **languages: str) -> None:
        super().__init__("", **languages)

    def render(self, language: Language = "en") -> str:
        return str(self.values.get(language, self.values["en"]))


def render(text: Text | str, language: Language = "en") -> str:
    """A message in the language, or a user's own string as it is."""
    return text.render(language) if isinstance(text, Text) else text


def some(items: Sequence[Any], most: int = 10, total: int | None = None) -> Text | list[Any]:
    """The first of many items, as a value that says how many are not shown."""
    shown = list(items[:most])
    rest = (len(items) if total is None else total) - len(shown)
    return Text("common.and_more", items=shown, count=rest) if rest > 0 else shown


def _value(value: Any, language: Language) -> Any:
    if isinstance(value, list | tuple):
        return ", ".join(str(_value(item, language)) for item in value)
    return value.render(language) if isinstance(value, Text) else value
