"""What a kind of model is before it meets any data, and how it changes what an analysis does.

The command imports this module before it reads its arguments, so it imports no numerical library.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import update_wrapper
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar, Generic, ParamSpec, Self, TypeVar

from betahat.errors import OptionError
from betahat.messages import Text
from betahat.options import OptionGroup

if TYPE_CHECKING:
    from betahat.design.design import Design
    from betahat.design.recipe import Recipe, Role
    from betahat.design.screening import Tally
    from betahat.model.estimate import Estimate
    from betahat.passes.rows import Rows

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Estimator(OptionGroup, ABC):
    """A subclass is a frozen dataclass too, and declares its options as its fields."""

    name: ClassVar[str]
    """As the model file and JSON give it."""
    takes_offsets: ClassVar[bool] = False
    """Whether it adds `Design.offsets` to the linear predictor. If not, they are refused."""
    takes_parts: ClassVar[bool] = False
    """Whether it fits absorbed effects and instruments. If not, they are refused."""
    takes_random_terms: ClassVar[bool] = False
    """Whether it fits terms such as `(1 | g)`. If not, they are refused."""

    @classmethod
    @abstractmethod
    def claims(cls, formula: str, given: Mapping[str, Any]) -> bool:
        """Whether this formula and these options ask for this estimator."""

    def roles(self) -> Sequence["Role"]:
        """The columns that it reads beside the response and the terms."""
        return ()

    @property
    def takes_levels(self) -> bool:
        """Whether its response may be text, which its rows then read as numbers."""
        return False

    def held_out_group(self, recipe: "Recipe") -> str | None:
        """The column whose groups validation holds out whole, unless the user names another."""
        return None

    @property
    def outcome(self) -> object:
        """What it takes its response for. Estimators that agree in this can be compared."""
        return None

    def comparable(self) -> Self:
        """The estimator whose likelihoods compare across formulas, as ML's do and REML's do not."""
        return self

    def usable_rows(self, rows: "Rows") -> "Rows":
        """The rows less those that it sets aside whatever the terms are, such as singletons."""
        return rows

    @abstractmethod
    def fit(self, rows: "Rows", design: "Design") -> tuple["Estimate", "Tally"]:
        """The estimate, and the count of rows that a pass over them gave."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any], design: "Design", nobs: int) -> "Estimate":
        """The estimate whose `state` a model file holds."""

    @abstractmethod
    def title(self, recipe: "Recipe", response: Any) -> Text:
        """Such as "Linear regression of price"."""

    @abstractmethod
    def kind(self, recipe: "Recipe") -> Text:
        """Such as "linear regression", as it stands within a sentence."""

    @abstractmethod
    def method(self, recipe: "Recipe") -> Text:
        """Such as "weighted least squares"."""


class Overridable(Generic[Arguments, Value]):
    """A function that an estimator may replace with its own, as an R class does a method.

    The first argument has an `estimator`. If that estimator's package has a module named
    `subject`, it is imported at the first call, and marks its replacements with `override`.
    """

    def __init__(self, subject: str, default: Callable[Arguments, Value]) -> None:
        self.subject, self.default = subject, default
        self._own: dict[type, Callable[Arguments, Value]] = {}
        update_wrapper(self, default)

    def override(
        self, estimator: type[Estimator]
    ) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
        def register(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
            self._own[estimator] = function
            return function

        return register

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        first: Any = args[0]
        estimator = type(first.estimator)
        if estimator not in self._own:
            module = f"{estimator.__module__}.{self.subject}"
            if hasattr(sys.modules[estimator.__module__], "__path__") and find_spec(module):
                import_module(module)
            self._own.setdefault(estimator, self.default)
        return self._own[estimator](*args, **kwargs)

    def __reduce__(self) -> str:
        """Pickled by its name, as a function is."""
        return self.default.__qualname__


def overridable(
    subject: str,
) -> Callable[[Callable[Arguments, Value]], Overridable[Arguments, Value]]:
    return lambda default: Overridable(subject, default)


def unavailable(recipe: "Recipe", what: Text, instead: Text) -> OptionError:
    """The refusal of what this kind of model cannot give, with what it can."""
    kind = recipe.estimator.kind(recipe)
    return OptionError(Text("fitting.unavailable", what=what, kind=kind, instead=instead))
