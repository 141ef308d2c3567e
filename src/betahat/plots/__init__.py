"""Plots, each described once as data, and the renderers of that description.

matplotlib is imported only when something is drawn.
"""

# mypy: implicit-reexport
# ruff: noqa: F401

from collections.abc import Iterable
from typing import TYPE_CHECKING

from betahat import output
from betahat.errors import require_choice
from betahat.messages import LANGUAGES, Language
from betahat.plots.figure import (
    Annotations,
    Axis,
    Band,
    Figure,
    Intervals,
    Label,
    Line,
    Mark,
    Panel,
    Points,
    Rule,
    Texts,
)
from betahat.plots.interactive import to_plotly

if TYPE_CHECKING:
    from betahat.plots.drawing import Drawing

SUFFIXES = (".png", ".svg", ".pdf")


def draw(figure: Figure, language: Language = "en") -> "Drawing":
    """A matplotlib figure, which carries its fonts and needs no pyplot."""
    from betahat.plots import drawing

    require_choice("lang", language, LANGUAGES)
    return drawing.draw(figure, language)


def to_bytes(figure: Figure, form: str, language: Language = "en", *, dpi: float = 150) -> bytes:
    """The figure as the contents of a `png`, `svg` or `pdf` file."""
    require_choice("format", form, [suffix[1:] for suffix in SUFFIXES])
    return draw(figure, language).to_bytes(form, dpi)


def save(
    figure: Figure,
    path: output.PathLike,
    language: Language = "en",
    *,
    inputs: Iterable[output.PathLike] = (),
) -> "Drawing":
    """Write the figure in the format that the name ends in, but never over one of `inputs`."""
    target = output.check_output(path, suffixes=SUFFIXES, inputs=inputs)
    drawing = draw(figure, language)
    drawing.write(target)
    return drawing
