"""Each feature through each interface, on a thousand rows and on a million.

The library starts from a table and ends with the result's JSON; the command is a whole process
that reads a CSV file; the server already holds the upload.
"""

import tempfile
import time
from itertools import count
from pathlib import Path

from harness import duration, median_times, run_betahat
from web import numbers, serving, upload

import betahat as bh

SMALLER, FORMULA = "y ~ x0 + x1", "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + g"
# A fit's report and plot are files; every other answer is JSON.
LIBRARY = {
    "fit": lambda table, folder: bh.ols(FORMULA, table).to_dict(),
    "check": lambda table, folder: bh.ols(FORMULA, table).check().to_dict(),
    "anova": lambda table, folder: bh.ols(FORMULA, table).anova().to_dict(),
    "select": lambda table, folder: bh.select(FORMULA, table).to_dict(),
    "validate": lambda table, folder: bh.validate(FORMULA, table).to_dict(),
    "compare": lambda table, folder: bh.compare([SMALLER, FORMULA], table).to_dict(),
    "suggest": lambda table, folder: bh.suggest(FORMULA, table).to_dict(),
    "plot": lambda table, folder: bh.ols(FORMULA, table).plot("residuals", folder / "out.png"),
    "report": lambda table, folder: bh.ols(FORMULA, table).report(folder / "out.html"),
}
_unseen = count()


def command(feature, folder):
    own = {
        "compare": [SMALLER, FORMULA],
        "plot": [FORMULA, "--kind", "residuals", "-o", folder / "out.png"],
        "report": [FORMULA, "-o", folder / "out.html"],
    }
    run_betahat(feature, folder / "data.csv", *own.get(feature, [FORMULA]))


def request(feature, api, dataset):
    """The server remembers its answers, so each request has another level."""
    body = {"formulas": [SMALLER, FORMULA]} if feature == "compare" else {"formula": FORMULA}
    body |= {"plot": {"kind": "residuals"}, "report": {"format": "html"}}.get(feature, {})
    body["level"] = 0.95 + next(_unseen) * 1e-6
    api.post(f"datasets/{dataset}/{feature}", json=body).raise_for_status()


def measure(rows):
    table = numbers(rows, 8)
    with tempfile.TemporaryDirectory() as name, serving(folder := Path(name)) as (_, api):
        table.write_csv(folder / "data.csv")
        dataset = upload(api, table)
        time.sleep(1)
        return {
            feature: [
                median_times(call, seconds=0.3)[0][0]
                for call in (
                    lambda library=library: library(table, folder),
                    lambda feature=feature: command(feature, folder),
                    lambda feature=feature: request(feature, api, dataset),
                )
            ]
            for feature, library in LIBRARY.items()
        }


def main():
    small, large = measure(1000), measure(1_000_000)
    heads = [f"{door}, {n}" for n in ("1k", "1M") for door in ("library", "command", "HTTP")]
    print(f"\n| feature | {' | '.join(heads)} |\n|---|{'--:|' * 6}")
    for feature in LIBRARY:
        print("|", " | ".join([feature, *map(duration, small[feature] + large[feature])]), "|")
