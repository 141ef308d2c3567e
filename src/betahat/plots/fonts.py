"""Lettering that shows Hangul on any machine, with matplotlib's settings left as they are."""

from functools import lru_cache
from typing import Any

import pylopdf_fonts_ko
from matplotlib.font_manager import FontProperties, get_font

from betahat.plots.style import shorten

_FAMILY = "Noto Sans KR of betahat"
_PATH = str(pylopdf_fonts_ko.sans_path())


class _Lettering(FontProperties):
    """Finds its first family in our own file, so the font need not be registered globally.

    A plain `fname` would do that too, but would lose the fallback for glyphs that it lacks.
    """

    def get_file(self) -> str | None:
        return _PATH if self.get_family() == [_FAMILY] else None

    def __copy__(self) -> "_Lettering":
        # matplotlib's own copy is of the base class, and it copies a font at every turn.
        twin = object.__new__(_Lettering)
        vars(twin).update(vars(self))
        return twin


def font(size: float) -> FontProperties:
    """Noto Sans KR, then DejaVu Sans. There is no bold face."""
    return _Lettering(family=[_FAMILY, "DejaVu Sans"], size=size, style="normal", weight="normal")


def lettering(size: float) -> dict[str, Any]:
    """The keywords with which matplotlib draws a string as it is, `$x$` included."""
    return {"fontproperties": font(size), "parse_math": False, "usetex": False}


def text_width(text: str, size: float) -> float:
    """The width of one line in points, without the cost of laying it out."""
    return size * sum(map(_advance, text))


def fit_text(text: str, size: float, room: float) -> str:
    """The text, shortened until it is no wider than `room`."""
    text = shorten(text, 200)
    most = len(text)
    while most > 3 and text_width(shorten(text, most), size) > room:
        most -= 1
    return shorten(text, most)


@lru_cache(maxsize=4096)
def _advance(character: str) -> float:
    face = get_font(_PATH)
    if not face.get_char_index(ord(character)):
        return 0.7
    face.set_size(100, 72)
    return face.load_char(ord(character)).linearHoriAdvance / 65536 / 100
