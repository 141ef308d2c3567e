"""The data folder: uploads as files, and what is known about them in SQLite.

A data set exists exactly when its row does. Its files reach the disk before the row is written
and leave after it is deleted, and opening the store sweeps away files without a row, so a server
killed at any moment loses nothing that it acknowledged and keeps nothing that it did not.
"""

import json
import os
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

from betahat.errors import OptionError
from betahat.messages import Text
from betahat.web.filenames import disk_name
from betahat.web.migration import from_format_1
from betahat.web.refusals import Refusal

FORMAT_VERSION = 2
DATABASE = "betahat.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE secret (token TEXT NOT NULL);
CREATE TABLE datasets (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    created TEXT NOT NULL,
    bytes INTEGER NOT NULL,
    rows INTEGER NOT NULL,
    columns INTEGER NOT NULL,
    reading TEXT NOT NULL,
    analysis TEXT NOT NULL DEFAULT '{{}}',
    revision INTEGER NOT NULL DEFAULT 0,
    writer TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_FIELDS = "id, name, created, bytes, rows, columns, reading"


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    created: str
    bytes: int
    rows: int
    columns: int
    reading: dict[str, Any]


@dataclass(frozen=True)
class KeptAnalysis:
    content: dict[str, Any]
    revision: int


class Store:
    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        try:
            self.folder = _own_folder(folder)
            self.scratch = self.folder / "scratch"
            self._datasets = self.folder / "datasets"
            self._db = _connect(self.folder / DATABASE, self._original)
            self._sweep()
        except (OSError, sqlite3.Error) as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            key = "web.folder_in_use" if busy else "web.folder_unusable"
            reason = getattr(error, "strerror", None) or str(error)
            raise OptionError(Text(key, folder=str(folder), reason=reason)) from error

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def token(self) -> str:
        """The same after a restart, so that an open page goes on working."""
        fresh = secrets.token_urlsafe(32)
        self._run("INSERT INTO secret SELECT ? WHERE NOT EXISTS (SELECT * FROM secret)", fresh)
        return str(self._run("SELECT token FROM secret")[0][0])

    def home(self, dataset_id: str) -> Path:
        return self._datasets / dataset_id

    def original(self, dataset: Upload) -> Path:
        return self._original(dataset.id, dataset.name)

    def _original(self, dataset_id: str, name: str) -> Path:
        return self.home(dataset_id) / "original" / disk_name(name)

    @contextmanager
    def receiving(self, name: str, content: BinaryIO) -> Iterator[Upload]:
        """Write an upload to the disk. It is removed again unless the block calls `keep`."""
        created = datetime.now(UTC).isoformat(timespec="seconds")
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        dataset = Upload(secrets.token_hex(12), name, created, size, 0, 0, {})
        path = self.original(dataset)
        try:
            self.home(dataset.id).mkdir(mode=0o700)
            path.parent.mkdir(mode=0o700)
            path.touch(mode=0o600)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file, 1 << 20)
                file.flush()
                os.fsync(file.fileno())
            for folder in path.parents[:3]:
                _sync_folder(folder)
            yield dataset
        finally:
            if not self._run("SELECT id FROM datasets WHERE id = ?", dataset.id):
                shutil.rmtree(self.home(dataset.id), ignore_errors=True)

    def keep(self, dataset: Upload) -> None:
        *fields, reading = vars(dataset).values()
        statement = f"INSERT INTO datasets ({_FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._run(statement, *fields, json.dumps(reading))

    def datasets(self) -> list[Upload]:
        """The newest first."""
        rows = self._run(f"SELECT {_FIELDS} FROM datasets ORDER BY rowid DESC")
        return [_dataset(row) for row in rows]

    def dataset(self, dataset_id: str) -> Upload:
        return _dataset(self._one(f"SELECT {_FIELDS} FROM datasets WHERE id = ?", dataset_id))

    def delete(self, dataset_id: str) -> None:
        self._one("DELETE FROM datasets WHERE id = ? RETURNING id", dataset_id)
        # Moved first, so that work still running cannot add a file while the folder is emptied.
        doomed = self.home(dataset_id)
        with suppress(OSError):
            doomed = doomed.rename(self.scratch / dataset_id)
        _remove(doomed)

    def analysis(self, dataset_id: str) -> KeptAnalysis:
        statement = "SELECT analysis, revision FROM datasets WHERE id = ?"
        content, revision = self._one(statement, dataset_id)
        return KeptAnalysis(json.loads(content), revision)

    def set_analysis(self, dataset: Upload, analysis: KeptAnalysis, writer: str) -> None:
        """Keep it with the data set's reading, unless another writer has changed it meanwhile."""
        statement = """UPDATE datasets SET revision = revision + 1,
            rows = ?, columns = ?, reading = ?, analysis = ?, writer = ?
            WHERE id = ? AND (revision = ? OR writer = ?) RETURNING id"""
        texts = json.dumps(dataset.reading), json.dumps(analysis.content)
        values = dataset.rows, dataset.columns, *texts, writer
        if not self._run(statement, *values, dataset.id, analysis.revision, writer):
            self.dataset(dataset.id)
            raise Refusal(409, Text("web.changed_elsewhere"))

    def _run(self, statement: str, *values: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(statement, values).fetchall()

    def _one(self, statement: str, *values: Any) -> Any:
        if rows := self._run(statement, *values):
            return rows[0]
        raise Refusal(404, Text("web.no_dataset"))

    def _sweep(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(mode=0o700, exist_ok=True)
        self._datasets.mkdir(mode=0o700, exist_ok=True)
        kept = {dataset.id for dataset in self.datasets()}
        for home in self._datasets.iterdir():
            for folder in home.glob("columns-*") if home.name in kept else [home]:
                shutil.rmtree(folder, ignore_errors=True)


def _remove(folder: Path) -> None:
    """Windows removes no file that is open, so it is tried again until its reader has let go."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        later = threading.Timer(1, _remove, [folder])
        later.daemon = True
        later.start()


def _dataset(row: Any) -> Upload:
    id_, name, created, size, rows, columns, reading = row
    return Upload(id_, name, created, size, rows, columns, json.loads(reading))


def _own_folder(folder: Path) -> Path:
    """The store sweeps its folder and closes it to others, so it never shares one."""
    folder = folder.expanduser().resolve()
    while folder.is_dir() and any(folder.iterdir()) and not (folder / DATABASE).exists():
        folder /= "betahat-data"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def _connect(path: Path, original: Callable[[str, str], Path]) -> sqlite3.Connection:
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        # The lock keeps a second server out, and ends with the process however that ends.
        # A truncated journal and zeroed pages hold no trace of a deleted data set.
        db.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE;
            PRAGMA journal_size_limit = 0; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;
            PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT;"""
        )
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            db.executescript(_SCHEMA)
        elif version == 1:
            from_format_1(db, original)
        elif version != FORMAT_VERSION:
            folder = str(path.parent)
            raise OptionError(
                Text("web.folder_newer", folder=folder, found=version, known=FORMAT_VERSION)
            )
    except BaseException:
        db.close()
        raise
    return db


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
