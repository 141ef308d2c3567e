import io
import os
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
from web.serving import COMMAND, wait_until

from betahat import BetahatError
from betahat.web.store import DATABASE, FORMAT_VERSION, Store

TABLE = b"y,x,rare_column\n1,2,rare_cell\n2,3,b\n4,4,b\n3,9,b\n"
MODEL = {"formula": "y ~ rare_column", "vcov": "HC3"}
ANALYSIS = {"analysis": {"model": MODEL, "saved": [MODEL]}, "revision": 0, "writer": "a tab"}


def start_upload(server):
    """A connection that has sent a part of a large file."""
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(
        f"POST /api/datasets HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {server.token}\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 19000000\r\n\r\n"
        '--x\r\nContent-Disposition: form-data; name="file"; filename="cut.csv"\r\n\r\n'.encode()
        + b"1,2\n" * 3_000_000
    )
    return connection


def test_what_was_acknowledged_survives_a_kill_and_nothing_else_does(own_server):
    server = own_server
    token = server.token
    dataset, deleted = server.upload(TABLE), server.upload(TABLE)
    fit = server.ask(f"{dataset}/fit", formula="y ~ x")
    files = server.files()
    with start_upload(server):
        server.api.put(f"{dataset}/analysis", json=ANALYSIS).raise_for_status()
        server.api.put(f"{dataset}/reading", json={"na": ["-99"]}).raise_for_status()
        server.api.delete(deleted).raise_for_status()
        server.restart()

    assert server.token == token
    (listed,) = server.api.get("/api/datasets").json()["datasets"]
    kept = server.api.get(dataset).json()
    assert (listed["id"], listed["reading"]) == (kept["id"], {"na": ["-99"]})
    assert server.api.get(f"{dataset}/analysis").json()["analysis"]["model"] == MODEL
    assert kept["models"] == [{"id": "1", **MODEL}]
    assert server.ask(f"{dataset}/fit", formula="y ~ x")["coefficients"] == fit["coefficients"]
    assert set(server.files()) <= {file for file in files if deleted[-24:] not in str(file)}


def test_a_dropped_or_unreadable_upload_leaves_nothing(server, bikes):
    files, datasets = server.files(), server.api.get("/api/datasets").json()
    start_upload(server).close()
    for content in (b"", b"y,x\n", b"y,x\n1,2\n3,4,5\n6,7\n", bytes(range(256))):
        response = server.api.post("/api/datasets", files={"file": ("broken.csv", content)})
        assert response.status_code == 400
        assert str(server.folder) not in response.text
    wait_until(lambda: server.files() == files)
    assert server.api.get("/api/datasets").json() == datasets


def test_a_deleted_data_set_is_gone_from_the_disk(server):
    def traces():
        return [file for file in server.files() if b"rare_" in file.read_bytes() + bytes(file)]

    dataset = server.upload(TABLE, "rare_name.csv")
    server.api.put(f"{dataset}/analysis", json=ANALYSIS).raise_for_status()
    server.ask(f"{dataset}/model-file", formula="y ~ rare_column")
    assert len(traces()) >= 2
    assert server.api.delete(dataset).status_code == 200
    assert traces() == []
    assert server.api.post(f"{dataset}/fit", json={"formula": "y ~ x"}).status_code == 404
    assert server.api.delete(dataset).status_code == 404


@pytest.mark.skipif(os.name != "posix", reason="permission bits")
def test_only_the_owner_can_read_the_folder(server, bikes):
    paths = [server.folder, *server.folder.rglob("*")]
    assert len(paths) > 4
    assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_a_taken_port_or_folder_is_refused_by_name(server):
    for port, named in ((server.port, f"port {server.port}"), (0, str(server.folder))):
        options = ["--no-browser", "--port", str(port), "--data-dir", str(server.folder)]
        ran = subprocess.run([*COMMAND, "serve", *options], capture_output=True, text=True)
        assert ran.returncode == 2
        assert named in ran.stderr


def test_files_that_were_never_acknowledged_are_swept(tmp_path):
    with closing(Store(tmp_path)) as store, store.receiving("a.csv", io.BytesIO(TABLE)) as kept:
        store.keep(kept)
    strays = [store.home("0f") / "original", store.home(kept.id) / "columns-1", store.scratch / "x"]
    for folder in strays:
        folder.mkdir(parents=True)
    with closing(Store(tmp_path)) as store:
        assert not any(folder.exists() for folder in strays)
        assert store.original(kept).read_bytes() == TABLE


def test_a_file_that_is_open_on_windows_is_removed_once_it_is_closed(tmp_path, monkeypatch):
    def in_use(*arguments, **options):
        raise PermissionError(13, "The file is being used by another process")

    with closing(Store(tmp_path)) as store:
        with store.receiving("a.csv", io.BytesIO(TABLE)) as kept:
            store.keep(kept)
        with monkeypatch.context() as windows:
            for name in ("rename", "unlink"):
                windows.setattr(os, name, in_use)
            store.delete(kept.id)
            assert (store.datasets(), store.original(kept).exists()) == ([], True)
        wait_until(lambda: not store.home(kept.id).exists())


def test_a_folder_with_other_files_is_left_as_it_is(tmp_path):
    own = tmp_path / "datasets" / "survey" / "answers.csv"
    own.parent.mkdir(parents=True)
    own.write_bytes(TABLE)
    tmp_path.chmod(0o755)
    mode = tmp_path.stat().st_mode
    tokens = set()
    for _ in range(2):
        with closing(Store(tmp_path)) as store:
            tokens.add(store.token())
    assert (own.read_bytes(), tmp_path.stat().st_mode, len(tokens)) == (TABLE, mode, 1)


def test_a_store_of_another_format_is_refused(tmp_path):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(BetahatError, match=f"format {FORMAT_VERSION + 1}"):
        Store(tmp_path)
