"""Writing files so that a failure harms nothing."""

import errno
import os
import shutil
import signal
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from betahat.errors import OptionError
from betahat.messages import Text

PathLike = str | os.PathLike[str]

# Windows' ERROR_SHARING_VIOLATION.
_OPEN_ELSEWHERE = 32
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_drafts: set[Path] = set()


def check_output(
    path: PathLike, *, suffixes: Collection[str] = (), inputs: Iterable[PathLike] = ()
) -> Path:
    """Refuse, before any work is done, a target that cannot or must not be written."""
    target = Path(path).expanduser()
    with _as_user_error(target):
        if target.is_dir():
            raise OptionError(Text("common.output_is_folder", path=str(path)))
        if target.exists() and any(Path(i).exists() and target.samefile(i) for i in inputs):
            raise OptionError(Text("common.output_is_input", path=str(path)))
        if suffixes and target.suffix.lower() not in suffixes:
            raise OptionError(Text("common.unknown_suffix", path=str(path), suffixes=[*suffixes]))
        if not target.parent.is_dir():
            folder = str(target.parent)
            raise OptionError(Text("common.output_folder_missing", path=str(path), folder=folder))
        with _draft_beside(target):
            _require_replaceable(target)
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(path).expanduser().resolve()
    with _as_user_error(path), _draft_beside(target) as draft:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        _require_replaceable(target)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _require_replaceable(target: Path) -> None:
    if target.exists():
        if not os.access(target, os.W_OK):
            raise OptionError(Text("common.output_read_only", path=str(target)))
        # This changes nothing, but Windows refuses it while another program has the file open.
        target.rename(target)


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """An empty file that is removed afterwards, even if a signal ends the process."""
    draft = target.with_name(f".draft-{os.urandom(6).hex()}{target.suffix}")
    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [s for s in _ENDING_SIGNALS if may_handle and signal.getsignal(s) == signal.SIG_DFL]
    _drafts.add(draft)
    try:
        for number in unhandled:
            signal.signal(number, _end_without_drafts)
        draft.touch(exist_ok=False)
        yield draft
    finally:
        draft.unlink(missing_ok=True)
        _drafts.remove(draft)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _end_without_drafts(number: int, _frame: object) -> None:
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextmanager
def _as_user_error(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) == _OPEN_ELSEWHERE:
            text = Text("common.output_in_use", path=str(path))
        elif error.errno in (errno.ENOSPC, errno.EDQUOT):
            text = Text("common.disk_full", path=str(path))
        else:
            text = Text("common.cannot_write", path=str(path), reason=error.strerror or str(error))
        raise OptionError(text) from error
