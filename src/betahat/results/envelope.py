"""The file around a stored model: its format, version and checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

from betahat.errors import ModelFileError
from betahat.messages import Text
from betahat.output import PathLike, replacing
from betahat.version import __version__

FORMAT = "betahat-model"
FORMAT_VERSION = 2


def write(content: dict[str, Any], path: PathLike) -> None:
    head = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    entries = {**head, "checksum": _checksum(content), **content}
    lines = (
        f' "{key}": {json.dumps(value, ensure_ascii=False, allow_nan=False)}'
        for key, value in entries.items()
    )
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read(path: PathLike) -> tuple[int, dict[str, Any]]:
    """The format's version and the content that was written, or a `ModelFileError`."""
    name = str(path)
    try:
        with Path(path).expanduser().open("rb") as file:
            # A data file given by mistake may be huge.
            start = file.read(256)
            data = start + file.read() if b"{" in start else b""
    except OSError as error:
        raise ModelFileError(Text("storage.unreadable", path=name, reason=error.strerror)) from None
    try:
        entries = json.loads(data)
    except (ValueError, RecursionError):
        opening = b'{"format":"' + FORMAT.encode()
        if opening.startswith(b"".join(start.split())[: len(opening)]):
            raise ModelFileError(Text("storage.cut", path=name)) from None
        entries = None
    if not isinstance(entries, dict) or entries.pop("format", None) != FORMAT:
        raise ModelFileError(Text("storage.foreign", path=name))
    version, checksum = entries.pop("format_version", None), entries.pop("checksum", None)
    entries.pop("written_by", None)
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise ModelFileError(
            Text("storage.newer", path=name, version=version, known=FORMAT_VERSION)
        )
    if version not in range(1, FORMAT_VERSION + 1) or checksum != _checksum(entries):
        raise ModelFileError(Text("storage.damaged", path=name))
    return version, entries


def _checksum(content: dict[str, Any]) -> str:
    """Of the values alone, so that a file which another program laid out anew still opens."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
