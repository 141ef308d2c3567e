"""Write the data folder uploads/. Run it with release 0.1.0 (commit b6a6e95), from this folder.

Each table of readings/ is uploaded and left without a model. uploads.json holds the coefficients
that 0.1.0 answered for `y ~ x`.
"""

import json
from pathlib import Path

from serving import released_server

given = {}
with released_server("uploads") as client:
    for path in sorted(path for path in Path("readings").iterdir() if path.suffix != ".json"):
        files = {"file": (path.name, path.read_bytes())}
        upload = client.post("/api/datasets", files=files, params={"case": "merge"}).json()
        fit = client.post(f"/api/datasets/{upload['id']}/fit", json={"formula": "y ~ x"}).json()
        given[path.name] = {row["term"]: row["estimate"] for row in fit["coefficients"]}
Path("uploads.json").write_text(json.dumps(given), encoding="utf-8")
