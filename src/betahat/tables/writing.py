"""Writing a document in the format that a file's suffix names."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Literal

from betahat.errors import import_extra
from betahat.messages import Language, Text
from betahat.output import PathLike, check_output, replacing
from betahat.tables.document import Document

# Each renderer is imported when it is asked for, as some bring heavy libraries with them.
_RENDERERS = {
    ".html": "html",
    ".htm": "html",
    ".docx": "word",
    ".xlsx": "excel",
    ".tex": "latex",
    ".md": "markdown",
    ".png": "image",
    ".svg": "image",
    ".pdf": "image",
}
# What a format has room for: tables alone, words as well, or plots too.
Extent = Literal["tables", "words", "plots"]
_EXTENTS: dict[str, Extent] = {"image": "tables", "html": "plots", "word": "plots"}
_OFFICE_MODULES = {".docx": "docx", ".xlsx": "xlsxwriter"}
SUFFIXES = tuple(_RENDERERS)


def extent_of(path: Path) -> Extent:
    return _EXTENTS.get(_RENDERERS[path.suffix.lower()], "words")


def check_target(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse, before the work, a report that could not or must not be written."""
    target = check_output(path, suffixes=SUFFIXES, inputs=inputs)
    suffix = target.suffix.lower()
    if suffix in _OFFICE_MODULES:
        import_extra(_OFFICE_MODULES[suffix], "office", Text("report.a_report", suffix=suffix))
    return target


def write(document: Document, path: PathLike, lang: Language = "en") -> Path:
    target = check_target(path)
    renderer = import_module(f"betahat.tables.{_RENDERERS[target.suffix.lower()]}")
    with replacing(target) as draft:
        renderer.write(document, draft, lang)
    return target
