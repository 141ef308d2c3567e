"""A bounded memory of what was worked out last."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from betahat.progress import holding

T = TypeVar("T")


@dataclass
class _Memo(Generic[T]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: T | None = None
    weight: int = 0


class Recent(Generic[T]):
    """At most `count` values that weigh at most `weight` in all, though always the newest.

    Threads that want the same value wait for the first. If that one fails or is cancelled, the
    next makes its own attempt.
    """

    def __init__(self, count: int, weight: int, weigh: Callable[[T], int]) -> None:
        self._count, self._weight, self._weigh = count, weight, weigh
        self._entries: OrderedDict[str, _Memo[T]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str, make: Callable[[], T]) -> T:
        with self._lock:
            entry = self._entries.setdefault(key, _Memo())
            self._entries.move_to_end(key)
        try:
            with holding(entry.lock):
                if entry.value is None:
                    entry.value = make()
                    entry.weight = self._weigh(entry.value)
                return entry.value
        finally:
            self._trim()

    def forget(self, prefix: str) -> None:
        with self._lock:
            for key in [key for key in self._entries if key.startswith(prefix)]:
                del self._entries[key]

    def _trim(self) -> None:
        with self._lock:
            entries = self._entries
            for key in [k for k, e in entries.items() if e.value is None and not e.lock.locked()]:
                del entries[key]
            while len(entries) > 1 and (
                len(entries) > self._count or sum(e.weight for e in entries.values()) > self._weight
            ):
                entries.popitem(last=False)
