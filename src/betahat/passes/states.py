"""How two states become one."""

from typing import Any, TypeVar

State = TypeVar("State")


def merge(first: State, second: State) -> State:
    """The state of two runs of rows, `first` before `second`.

    A state has a `merge` method, or is a number, array, list or Counter, which are added, or a
    tuple or dict of states, or `None`, which stands for no rows.
    """
    a: Any = first
    b: Any = second
    if a is None or b is None:
        merged = b if a is None else a
    elif hasattr(a, "merge"):
        merged = a.merge(b)
    elif type(a) is tuple:
        merged = tuple(map(merge, a, b))
    elif type(a) is dict:
        merged = {key: merge(a.get(key), b.get(key)) for key in a | b}
    else:
        merged = a + b
    state: State = merged
    return state
