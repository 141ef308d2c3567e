"""How long work tells its caller how far it is, and how the caller stops it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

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


@contextmanager
def holding(lock: Any) -> Iterator[None]:
    """Take a lock in a way that can be cancelled while it waits."""
    while not lock.acquire(timeout=0.2):
        report(Text("web.waiting"), None)
    try:
        yield
    finally:
        lock.release()
