"""Lines of text, for tables and plots alike: safe to show, measured and wrapped."""

import re
import unicodedata
from collections.abc import Callable

# What would steer a terminal, reorder a line or make XML invalid.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def harmless(text: str) -> str:
    """Text with its control characters spelled out, and its Hangul composed."""
    if text.isascii() and text.isprintable():
        return text
    spelled = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    return unicodedata.normalize("NFC", spelled)


def display_width(text: str) -> int:
    """The cells of a terminal that the text fills: two for a Hangul syllable."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(letter) in "WF" else 1
        for letter in text
        if unicodedata.category(letter) not in ("Mn", "Me", "Cf", "Cn")
    )


def wrap(text: str, width: float, measure: Callable[[str], float] = display_width) -> list[str]:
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
