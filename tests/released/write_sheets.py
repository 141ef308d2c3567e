"""Write the data folder sheets/. Run it with release 0.1.0 (commit b6a6e95), from this folder.

Each upload holds more than one table. sheets.json has what 0.1.0 answered for a formula.
"""

import io
import json
from pathlib import Path

import openpyxl
from serving import released_server

ROWS = [
    [f"p{n}", x, y]
    for n, (x, y) in enumerate(zip([1, 2, 4, 3, 7, 5], [9, 3, 8, 2, 7, 6], strict=True))
]
OTHER = [[f"s{n}", z] for n, z in enumerate([17, 25, 11, 30, 21, 14])]
TOP = ["g", "x", "y"]
SHORTER = [*OTHER[:3], [], [], []]
BOOKS = {
    "below.xlsx": (
        "y ~ x",
        [
            TOP,
            *ROWS,
            [],
            ["town", None, None, "a", "b"],
            ["t1", None, None, 3, 4],
            ["t2", None, None, 5, 9],
        ],
    ),
    "above.xlsx": (
        "y ~ x",
        [TOP, *ROWS, [], ["town", "NA", "NA", "a", "b"], *(["t", 2, 5, 3, n] for n in range(20))],
    ),
    "beside.xlsx": (
        "y ~ z",
        [[*TOP, None, "shop", "z"], *([*a, None, *b] for a, b in zip(ROWS, OTHER, strict=True))],
    ),
    "shorter.xlsx": (
        "y ~ z",
        [[*TOP, None, "shop", "z"], *([*a, None, *b] for a, b in zip(ROWS, SHORTER, strict=True))],
    ),
    "dot.xlsx": (
        "y ~ . - g - shop",
        [[*TOP, None, "shop", "z"], *([*a, None, *b] for a, b in zip(ROWS, OTHER, strict=True))],
    ),
    "Index.xlsx": ("y ~ x", [TOP, *ROWS]),
}

given = {}
with released_server("sheets") as client:
    for name, (formula, rows) in BOOKS.items():
        book = openpyxl.Workbook()
        book.active.title = Path(name).stem
        for row in rows:
            book.active.append(row)
        book.create_sheet("notes").append(["simulated"])
        book.save(content := io.BytesIO())
        upload = client.post("/api/datasets", files={"file": (name, content.getvalue())}).json()
        fit = client.post(f"/api/datasets/{upload['id']}/fit", json={"formula": formula}).json()
        estimates = {row["term"]: row["estimate"] for row in fit["coefficients"]}
        given[name] = {"formula": formula, "rows": upload["rows"], "estimates": estimates}
Path("sheets.json").write_text(json.dumps(given), encoding="utf-8")
