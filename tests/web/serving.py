"""A real `betahat serve` in a process of its own."""

import json
import os
import subprocess
import sys
import time
from urllib.parse import parse_qs, urlsplit

import httpx

COMMAND = [sys.executable, "-m", "betahat"]


class Server:
    def __init__(self, folder, *arguments, token=None):
        self.folder, self.arguments, self.port = folder, arguments, 0
        self.environment = {**os.environ, "BETAHAT_TOKEN": token or ""}
        self.log = folder.with_suffix(".log")
        self.start()

    def start(self):
        """On the same port as before, if it ran before."""
        options = ["--no-browser", "--port", str(self.port), "--data-dir", str(self.folder)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", *options, *self.arguments],
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.environment,
                text=True,
            )
        self.address = self.process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), self.log.read_text()
        parts = urlsplit(self.address)
        self.port, self.url = parts.port, f"http://{parts.netloc}"
        self.token = parse_qs(parts.query)["token"][0]
        self.api = self.client(authorization=f"Bearer {self.token}")

    def client(self, **headers):
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def kill(self):
        self.api.close()
        self.process.kill()
        self.process.communicate()

    def restart(self):
        self.kill()
        self.start()

    def upload(self, content, name="data.csv", **reading):
        """The address of the new data set."""
        response = self.api.post("/api/datasets", files={"file": (name, content)}, params=reading)
        assert response.status_code == 200, response.text
        return f"/api/datasets/{response.json()['id']}"

    def ask(self, path, **body):
        response = self.api.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def files(self):
        return sorted(path for path in self.folder.rglob("*") if path.is_file())


def as_json(result, lang="en"):
    return json.loads(json.dumps(result.to_dict(lang)))


def wait_until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
