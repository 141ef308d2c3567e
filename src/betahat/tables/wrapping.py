"""Breaking lines and sharing out a width, in whatever unit a format measures."""

from collections.abc import Callable, Sequence


def wrap(text: str, width: float, measure: Callable[[str], float]) -> list[str]:
    """Break at spaces only: a name or number longer than the line is left whole."""
    if measure(text) <= width:
        return [text]
    lines: list[list[str]] = [[]]
    space, used = measure(" "), 0.0
    for word in text.split(" "):
        size = measure(word)
        if lines[-1] and used + size > width:
            lines.append([])
            used = 0.0
        lines[-1].append(word)
        used += size + space
    return [" ".join(words) for words in lines]


def share(natural: Sequence[int], least: Sequence[int], room: int) -> list[int]:
    """Widths that fit `room` if they can: the widest give way first, none below its least."""
    if sum(natural) <= room:
        return list(natural)
    low, high = 0, max(natural)
    while low < high:
        cap = (low + high + 1) // 2
        if sum(_capped(natural, least, cap)) <= room:
            low = cap
        else:
            high = cap - 1
    return _capped(natural, least, low)


def _capped(natural: Sequence[int], least: Sequence[int], cap: int) -> list[int]:
    return [min(most, max(cap, floor)) for most, floor in zip(natural, least, strict=True)]
