"""Files that the library writes for a client, which last only until they are sent."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from betahat.messages import Language
from betahat.web.filenames import attachment
from betahat.web.views import Json, spoken

_MOST_HEADER_BYTES = 12_000
_CHUNK_BYTES = 1 << 20


def file_response(
    scratch: Path, name: str, write: Callable[[Path], Json | None], language: Language
) -> Response:
    """The file that `write` makes. What `write` returns goes into headers, as JSON."""
    folder = TemporaryDirectory(dir=scratch)
    path = Path(folder.name, name)
    try:
        told = {"notes": [], **spoken(write(path) or {}, language)}
    except BaseException:
        folder.cleanup()
        raise
    headers = {
        "content-disposition": attachment(path.name),
        "content-length": str(path.stat().st_size),
        **{f"betahat-{key}": _header(value) for key, value in told.items()},
    }
    return StreamingResponse(_sent(folder, path), 200, headers, "application/octet-stream")


def _header(value: Any) -> str:
    """A list or a table loses its last entries until it fits."""
    while len(text := quote(json.dumps(value, ensure_ascii=False))) > _MOST_HEADER_BYTES:
        value = value[:-1] if isinstance(value, list) else dict([*value.items()][:-1])
    return text


def _sent(folder: TemporaryDirectory[str], path: Path) -> Iterator[bytes]:
    """The last chunk waits until the file is gone, so a client that has it all can rely on that."""
    with folder, path.open("rb") as file:
        chunk = file.read(_CHUNK_BYTES)
        while following := file.read(_CHUNK_BYTES):
            yield chunk
            chunk = following
    yield chunk
