"""Writing files so that a failure harms nothing."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from betahat.errors import OptionError
from betahat.messages import Text

PathLike = str | os.PathLike[str]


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
        _draft_beside(target).unlink()
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(path).expanduser().resolve()
    with _as_user_error(path):
        draft = _draft_beside(target)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _draft_beside(target: Path) -> Path:
    draft = target.with_name(f".draft-{os.urandom(6).hex()}{target.suffix}")
    draft.touch(exist_ok=False)
    return draft


@contextmanager
def _as_user_error(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or str(error)
        raise OptionError(Text("common.cannot_write", path=str(path), reason=reason)) from error
