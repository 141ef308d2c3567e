"""The workbench of whichever release runs the scripts in this folder."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx

TOKEN = "a" * 32


@contextmanager
def released_server(data_folder):
    """A client of a server that writes this data folder."""
    command = [sys.executable, "-m", "betahat", "serve", "--no-browser", "--port", "0"]
    server = subprocess.Popen(
        [*command, "--data-dir", data_folder],
        env=os.environ | {"BETAHAT_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        address = f"http://{httpx.URL(server.stdout.readline().strip()).netloc.decode()}"
        yield httpx.Client(base_url=address, headers={"Authorization": f"Bearer {TOKEN}"})
    finally:
        server.terminate()
        server.wait()
