"""Files that the library writes for a client, which last only until they are sent."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from betahat.errors import Note
from betahat.web.filenames import attachment, download_name
from betahat.web.routing import Call

_MOST_HEADER_BYTES = 12_000
_CHUNK_BYTES = 1 << 20


async def download(
    call: Call, name: str, ending: str, write: Callable[[Path], Sequence[Note]]
) -> Response:
    """What `write` puts at a path, named after the file `name`. Its notes go in a header."""

    def work() -> Response:
        folder = TemporaryDirectory(dir=call.workspace.store.scratch)
        path = Path(folder.name, download_name(name, ending))
        try:
            notes = [note.to_dict(call.language) for note in write(path)]
        except BaseException:
            folder.cleanup()
            raise
        while len(listed := quote(json.dumps(notes, ensure_ascii=False))) > _MOST_HEADER_BYTES:
            notes.pop()
        headers = {
            "content-disposition": attachment(path.name),
            "content-length": str(path.stat().st_size),
            "betahat-notes": listed,
        }
        return StreamingResponse(_sent(folder, path), 200, headers, "application/octet-stream")

    return await call.jobs.result(call.request, work, long=True)


def _sent(folder: TemporaryDirectory[str], path: Path) -> Iterator[bytes]:
    """The last chunk waits until the file is gone, so a client that has it all can rely on that."""
    with folder, path.open("rb") as file:
        chunk = file.read(_CHUNK_BYTES)
        while following := file.read(_CHUNK_BYTES):
            yield chunk
            chunk = following
    yield chunk
