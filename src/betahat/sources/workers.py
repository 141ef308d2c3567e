"""What a source may ask of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from betahat.messages import Text

Output = TypeVar("Output")


@dataclass(frozen=True, eq=False)
class Held:
    """What `build` makes of a value that lies on the workers. It is made where the value is."""

    future: Any
    build: Callable[[Any], Any]


class Workers(Protocol):
    def each(
        self, task: Text, function: Callable[[Any], Output], items: Sequence[Any]
    ) -> Iterator[Output]:
        """`map` on the workers. An item that is `Held` arrives as what it stands for."""

    def hold(self, delayed: Sequence[Any]) -> list[Any]:
        """Compute these on the workers, and keep them there while their futures live."""

    def holds(self, future: Any) -> bool:
        """Whether a future belongs to the cluster that is in use."""
