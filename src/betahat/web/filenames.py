"""Names that users give to files, made safe for a disk and for a header."""

import re
import unicodedata
from pathlib import PurePosixPath
from urllib.parse import quote

_UNSAFE = re.compile(r'[<>:"|?*]|^[.~-]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_MOST_BYTES = 180


def shown_name(sent: str | None) -> str:
    """The last part of what a client sent as a file's name, without unprintable characters."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", sent or ""))[-1]
    return "".join(c for c in last if c.isprintable()).strip()[-255:] or "data.csv"


def disk_name(name: str) -> str:
    """A shown name as every file system accepts it. Its end stays: that tells the format."""
    short = name.encode()[-_MOST_BYTES:].decode(errors="ignore")
    safe = _UNSAFE.sub("_", short)
    return f"_{safe}" if _DEVICE.match(safe) else safe


def download_name(name: str, ending: str) -> str:
    return disk_name(PurePosixPath(name.removesuffix(".gz")).stem + ending)


def attachment(name: str) -> str:
    """A Content-Disposition header, as in RFC 6266."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
