"""What a source may ask of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from betahat.messages import Text

Output = TypeVar("Output")


class Workers(Protocol):
    def each(
        self, task: Text, function: Callable[[Any], Output], items: Sequence[Any]
    ) -> Iterator[Output]:
        """`map` on the workers. A future within an item has its result there."""

    def hold(self, delayed: Sequence[Any]) -> list[Any]:
        """Compute these on the workers, and keep them there while their futures live."""

    def holds(self, future: Any) -> bool:
        """Whether a future belongs to the cluster that is in use."""
