"""How long work tells its caller how far it is, and how the caller stops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from betahat.messages import Text

Listener = Callable[[Text, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of this thread's work to `listener`, which may raise to cancel it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: Text, fraction: float | None) -> None:
    """Say what share of `task` is done; `None` where its length is unknown."""
    if listener := _listener.get():
        listener(task, fraction)
