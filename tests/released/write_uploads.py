"""Write the data folder uploads/. Run it with release 0.1.0 (commit b6a6e95), from this folder.

Each table of readings/ is uploaded and left without a model. uploads.json holds the coefficients
that 0.1.0 answered for `y ~ x`.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx

command = [sys.executable, "-m", "betahat", "serve", "--no-browser", "--port", "0"]
environment = os.environ | {"BETAHAT_TOKEN": "a" * 32}
server = subprocess.Popen(
    [*command, "--data-dir", "uploads"], env=environment, stdout=subprocess.PIPE, text=True
)
given = {}
try:
    address = f"http://{httpx.URL(server.stdout.readline().strip()).netloc.decode()}"
    client = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {'a' * 32}"})
    for path in sorted(path for path in Path("readings").iterdir() if path.suffix != ".json"):
        files = {"file": (path.name, path.read_bytes())}
        upload = client.post("/api/datasets", files=files, params={"case": "merge"}).json()
        fit = client.post(f"/api/datasets/{upload['id']}/fit", json={"formula": "y ~ x"}).json()
        given[path.name] = {row["term"]: row["estimate"] for row in fit["coefficients"]}
finally:
    server.terminate()
    server.wait()
Path("uploads.json").write_text(json.dumps(given), encoding="utf-8")
