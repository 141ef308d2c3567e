"""Running the workbench on a loopback port."""

import errno
import os
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import uvicorn

from betahat.api.threads import blas
from betahat.errors import OptionError
from betahat.messages import Text
from betahat.web.app import create_app
from betahat.web.guard import Keys
from betahat.web.store import Store

HOST = "127.0.0.1"


def serve(
    folder: Path,
    port: int,
    *,
    browser: bool,
    max_upload: int,
    announce: Callable[[str, Path], None],
) -> None:
    """Serve until interrupted. `announce` is given the page's address and the store's folder."""
    with _listen(port) as listener, closing(Store(folder)) as store:
        # Whatever a library writes or spools is the user's data too: private, and swept at a start.
        os.umask(0o077)
        tempfile.tempdir = str(store.scratch)
        # A fit hands over the interpreter at every NumPy call, and would wait 5 ms to get it back.
        sys.setswitchinterval(0.0005)
        keys = Keys(os.environ.get("BETAHAT_TOKEN", "").strip() or store.token())
        app = create_app(store, keys, max_upload)
        address = f"http://{HOST}:{listener.getsockname()[1]}/?token="
        announce(address + quote(keys.token, safe=""), store.folder)
        if browser:
            invitation = address + keys.invitation()
            threading.Thread(target=webbrowser.open, args=[invitation], daemon=True).start()
        config = uvicorn.Config(
            app,
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        # Requests that share BLAS's own threads stall each other a hundredfold.
        with blas.single_threaded():
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OptionError(Text("web.port_in_use", port=port)) from error
        reason = error.strerror or str(error)
        raise OptionError(Text("web.port_unusable", port=port, reason=reason)) from error
    # Without this a small answer waits 40 ms for the acknowledgement of its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
