"""The bytes behind a path, a glob or standard input, and the proof that they stay the same."""

import glob
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from betahat.errors import BetahatError, DataError, FileAccessError
from betahat.messages import Text

HELD_BYTES = 32 << 20
"""Files of this size in all are held in memory, where no later change to them can reach a fit."""

_PROTECTED = re.compile("password|encrypt", re.IGNORECASE)

PathLike = str | os.PathLike[str]


class Input:
    """One file. Pickled, it is only its path and the size and time that it had."""

    def __init__(self, path: Path, label: str) -> None:
        self.path = path.absolute()
        self.label = label
        self.is_one_of_many = False
        self.content: bytes | None = None
        with _accessing(label):
            self.size, self._changed = self._stamp()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "content": None}

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def holds(self, byte: bytes) -> bool:
        with self.open() as file:
            return any(byte in block for block in iter(lambda: file.read(1 << 19), b""))

    @contextmanager
    def open(self, format: str | None = None) -> Iterator[IO[bytes]]:
        with (
            _accessing(self.label),
            self.parsing(format),
            self.path.open("rb") if self.content is None else io.BytesIO(self.content) as stream,
        ):
            yield stream

    @contextmanager
    def parsing(self, format: str | None) -> Iterator[None]:
        """Refuse a file that has changed meanwhile, or that the library for its format fails on."""
        self.check()
        try:
            yield
        except BaseException as error:
            # Libraries meet a damaged file with any error, or a panic that cannot be imported.
            if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
                raise
            self.check()
            if not format or isinstance(error, BetahatError | ImportError | MemoryError):
                raise
            if format != "CSV" and _PROTECTED.search(repr(error)):
                raise self.error("reading.protected") from None
            reason = str(error).strip().partition("\n")[0][:120]
            raise self.error("reading.damaged", format=format, reason=reason) from None
        self.check()

    def check(self) -> None:
        try:
            same = self.content is not None or self._stamp() == (self.size, self._changed)
        except OSError:
            raise FileAccessError(
                Text("reading.gone", file=self.label, path=str(self.path))
            ) from None
        if not same:
            raise FileAccessError(Text("reading.changed", file=self.label))

    def error(self, key: str, **values: object) -> DataError:
        return DataError(Text(key, file=self.label, **values))

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns


def find_inputs(data: PathLike | Sequence[PathLike], name: str | None) -> list[Input]:
    """The files that are meant, in order. `name` is what to call a single one."""
    given = [data] if isinstance(data, str | os.PathLike) else data
    paths = [path for each in given for path in _expand(os.fspath(each))]
    distinct = len({path.name for path in paths}) == len(paths)
    inputs = []
    for path in paths:
        label = name if name and len(paths) == 1 else path.name if distinct else str(path)
        if str(path) == "-":
            inputs.append(_spooled(None, name or "<stdin>"))
        else:
            inputs.append(Input(path, label) if path.is_file() else _spooled(path, label))
    are_small = sum(each.size for each in inputs) <= HELD_BYTES
    for each in inputs:
        each.is_one_of_many = len(inputs) > 1
        if are_small:
            each.content = each.read()
    return inputs


@contextmanager
def _accessing(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or str(error)
        raise FileAccessError(Text("reading.unreadable", file=label, reason=reason)) from None


def _expand(pattern: str) -> list[Path]:
    if "://" in pattern:
        raise DataError(Text("reading.address", file=pattern))
    path = os.path.expanduser(pattern)
    if os.path.isdir(path):
        example = os.path.join(
            pattern, "*.parquet" if any(Path(path).glob("*.parquet")) else "*.csv"
        )
        raise DataError(Text("reading.folder", file=pattern, example=example))
    if pattern == "-" or os.path.exists(path):
        return [Path(path)]
    if not any(sign in path for sign in "*?[") or "\0" in path:
        raise DataError(Text("reading.not_found", file=pattern[:300]))
    # Excel keeps a lock file named ~$... beside every workbook that is open.
    found = [Path(match) for match in glob.glob(path, recursive=True)]
    files = [file for file in found if file.is_file() and not file.name.startswith("~$")]
    if not files:
        raise DataError(Text("reading.no_match", file=pattern))
    return sorted(files, key=_counting_order)


def _counting_order(path: Path) -> list[str]:
    """So that part-2 comes before part-10: the order of rows matters to lags and splits."""
    pieces = re.split("([0-9]+)", str(path))
    return [*(p.zfill(20) if i % 2 else p for i, p in enumerate(pieces)), str(path)]


def _spooled(pipe: Path | None, label: str) -> Input:
    """A copy of what can be read only once, removed when it is no longer used."""
    if pipe is None and (sys.stdin is None or sys.stdin.isatty()):
        raise DataError(Text("reading.nothing_piped"))
    spool = tempfile.TemporaryDirectory(prefix="betahat-")
    path = Path(spool.name, "input")
    with (
        _accessing(label),
        path.open("wb") as copy,
        pipe.open("rb") if pipe else nullcontext(sys.stdin.buffer) as stream,
    ):
        shutil.copyfileobj(stream, copy)
    spooled = Input(path, label)
    weakref.finalize(spooled, spool.cleanup)
    return spooled
