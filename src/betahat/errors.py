"""What goes wrong, and what a user should know although nothing did."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from betahat.messages import Language, Mention, Text


class BetahatError(ValueError):
    """A fault that the user can mend. Its message names the cause and the way out.

    `option` is the one at fault: by default the first that the message mentions.
    """

    def __init__(self, text: Text, option: str | None = None) -> None:
        super().__init__(text)
        self.text, self._option = text, option

    @property
    def option(self) -> str | None:
        return self._option or next((each.option for each in self.text.mentions()), None)


class FormulaError(BetahatError):
    """The formula cannot be read, or does not suit the columns."""


class ConditionError(FormulaError):
    """The same for the row filter."""


class ResponseError(FormulaError):
    """The response is not one column of numbers, as the model needs."""


class DataError(BetahatError):
    """The data cannot be read, or cannot support the model."""


class SourceError(DataError):
    """The rows that were opened can no longer be read as they were."""


class FileAccessError(SourceError):
    """A data file has gone, has changed, or cannot be opened."""


class OptionError(BetahatError):
    """An option has a value that it cannot take."""


class ModelFileError(BetahatError):
    """A model file is cut, foreign or from a newer release."""


@dataclass(frozen=True)
class Note:
    """Something done to the data or found in the fit. `about` holds the columns or terms."""

    code: str
    text: Text
    about: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return self.text.unquoted().render()

    def to_dict(self, language: Language = "en") -> dict[str, Any]:
        message = self.text.unquoted().render(language)
        return {"code": self.code, "message": message, "about": [*self.about]}

    def __str__(self) -> str:
        return self.message


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        said = {"option": Mention(option), "value": str(value), "choices": list(choices)}
        raise OptionError(Text("common.bad_choice", **said))


def import_extra(module: str, extra: str, purpose: Text | str) -> ModuleType:
    """Import a module that an extra installs, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise BetahatError(
            Text("common.missing_extra", purpose=purpose, package=package, extra=extra)
        ) from error
