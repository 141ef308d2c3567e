"""Each feature through each interface, on a thousand rows and on a million.

The library starts from a table and ends with the result's JSON; the command is a whole process
that reads a CSV file; the server already holds the upload.
"""

import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
from harness import duration, median_times, run_betahat
from web import numbers, serving, upload

import betahat as bh
from betahat.api.commands import run
from betahat.commands import COMMANDS

TERMS = "x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + g"
MODEL, ITEMS = {"formula": f"y ~ {TERMS}"}, ["y", "x0", "x1", "x2", "x3"]
# A row's command, and its arguments and options by their names in the library.
FEATURES = {
    "least squares": ("fit", MODEL),
    "logistic": ("fit", {"formula": f"yes ~ {TERMS}", "family": "binomial"}),
    "negative binomial": ("fit", {"formula": f"count ~ {TERMS}", "family": "negbin"}),
    "fixed effects": ("fit", {"formula": "y ~ x0 + x1 | firm + g", "cluster": "firm"}),
    "instruments": ("fit", {"formula": "y ~ x1 + g | price ~ x0"}),
    "mixed": ("fit", {"formula": "y ~ x0 + x1 + (1 | firm)"}),
    "lasso": ("fit", MODEL | {"penalty": "lasso"}),
    "check": ("check", MODEL),
    "anova": ("anova", MODEL),
    "marginal effects": ("marginal-effects", {"formula": "yes ~ x0 + g", "family": "binomial"}),
    "wild bootstrap": ("wild-bootstrap", MODEL | {"cluster": "g", "terms": "x3"}),
    "moderate": ("moderate", {"formula": "y ~ x2", "cause": "x0", "moderator": "x1"}),
    "mediate, 100 resamples": (
        "mediate",
        {"formula": "y ~ x2", "cause": "x0", "mediator": "price", "resamples": 100},
    ),
    "select": ("select", MODEL),
    "validate": ("validate", MODEL),
    "compare": ("compare", {"formulas": ["y ~ x0 + x1", MODEL["formula"]]}),
    "suggest": ("suggest", MODEL),
    "improve": ("improve", {"formula": "y ~ x0 + x1 + x2"}),
    "describe": ("describe", {}),
    "table1": ("table1", {"columns": ITEMS, "by": "g"}),
    "reliability": ("reliability", {"items": ITEMS}),
    "loadings": ("loadings", {"items": ITEMS}),
    "correlate": ("correlate", {"columns": ITEMS}),
    "plot": ("plot", MODEL),
    "report": ("report", MODEL),
}
# These write a file, where the others answer in JSON.
FILES = {"plot": "out.png", "report": "out.html"}
_unseen = count(1)


def table_of(rows):
    table, random = numbers(rows, 8), np.random.default_rng(1)
    firm, y = random.integers(rows // 20, size=rows), table["y"].to_numpy()
    return table.with_columns(
        y=(y + random.normal(size=rows // 20)[firm]).round(4),
        yes=(y > 0).astype(int),
        count=random.poisson(np.exp(y / 3)),
        price=(pl.col("x0") + random.normal(size=rows)).round(4),
        firm=firm,
    )


def library(name, given, table, folder):
    if name in FILES:
        return getattr(bh.fit(given["formula"], table), name)(path=folder / FILES[name])
    return run(COMMANDS[name], {**given, "data": table}).to_dict()


def command(name, given, folder):
    words = ["-o", folder / FILES[name]] if name in FILES else []
    for key, value in given.items():
        flag = [] if key in (*COMMANDS[name].arguments, "formula") else [f"--{key}"]
        words += flag + (value if isinstance(value, list) else [value])
    run_betahat(name, folder / "data.csv", *words)


def request(name, given, api, dataset):
    """The server remembers its answers, so each request differs in an option that costs nothing."""
    unseen = next(_unseen)
    if COMMANDS[name].fits:
        given = given | {"level": 0.95 + unseen * 1e-6}
    else:
        key = "items" if "items" in given else "columns"
        names = given.get(key) or ["y", "g", "yes", "count", "price", "firm", *TERMS.split(" + ")]
        given = given | {key: np.random.default_rng(unseen).permutation([*{*names}]).tolist()}
    api.post(f"datasets/{dataset}/{name}", json=given).raise_for_status()


def measure(rows):
    table = table_of(rows)
    with tempfile.TemporaryDirectory() as name, serving(folder := Path(name)) as (_, api):
        table.write_csv(folder / "data.csv")
        dataset = upload(api, table)
        time.sleep(1)
        for asked in FEATURES.values():
            calls = (
                partial(library, *asked, table, folder),
                partial(command, *asked, folder),
                partial(request, *asked, api, dataset),
            )
            yield [median_times(call, seconds=0.3)[0][0] for call in calls]


def main():
    small, large = (list(measure(rows)) for rows in (1000, 1_000_000))
    heads = [f"{door}, {n}" for n in ("1k", "1M") for door in ("library", "command", "HTTP")]
    print(f"\n| feature | {' | '.join(heads)} |\n|---|{'--:|' * 6}")
    for feature, few, many in zip(FEATURES, small, large, strict=True):
        print("|", " | ".join([feature, *map(duration, few + many)]), "|")
