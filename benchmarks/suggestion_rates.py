"""How often `suggest` finds what was planted, and how often it alarms where nothing was.

python benchmarks/suggestion_rates.py [SIMULATIONS]
"""

import sys

import numpy as np
import polars as pl

import betahat as bh


def normal(rng, t):
    return rng.normal(size=len(t["a"]))


def uneven(rng, t):
    return rng.standard_t(3, size=len(t["a"])) * np.exp(t["a"] / 2) / 2


def simulate(seed, rows, more_columns=0, noise=normal, planted=lambda t: 0):
    rng = np.random.default_rng(seed)
    t = {
        name: rng.normal(size=rows) for name in ("a", "b", *map("x{}".format, range(more_columns)))
    }
    t |= {"c": rng.lognormal(size=rows), "k": rng.integers(0, 8, rows)}
    t["g"] = rng.choice(list("pqr"), rows)
    y = 20 + t["a"] - t["b"] + 0.2 * t["k"] + (t["g"] == "q") + planted(t) + noise(rng, t)
    return pl.DataFrame({**t, "y": y})


RIGHT = {
    "60 rows": {"rows": 60},
    "400 rows": {"rows": 400},
    "400 rows, heavy tails and unequal variance": {"rows": 400, "noise": uneven},
    "500 rows, 30 columns": {"rows": 500, "more_columns": 25},
}
PLANTED = {
    "0.5 a²": (lambda t: 0.5 * t["a"] ** 2, ("a",)),
    "1.2 log(c)": (lambda t: 1.2 * np.log(t["c"]), ("c",)),
    "0.5 a b": (lambda t: 0.5 * t["a"] * t["b"], ("a", "b")),
    "sin(2.5 b)": (lambda t: np.sin(2.5 * t["b"]), ("b",)),
    "k odd or even": (lambda t: t["k"] % 2, ("k",)),
}


def main(runs):
    for name, settings in RIGHT.items():
        found = (bh.suggest("y ~ .", simulate(seed, **settings)) for seed in range(runs))
        print(f"right model, {name}: {sum(bool(f.suggestions) for f in found)} of {runs} alarms")
        found = (bh.improve("y ~ .", simulate(seed, **settings)) for seed in range(runs))
        print(f"  changed by improve: {sum(len(f.steps) > 0 for f in found)} of {runs}")
    for name, (planted, columns) in PLANTED.items():
        found = (bh.suggest("y ~ .", simulate(seed, 400, planted=planted)) for seed in range(runs))
        hits = sum(change.columns == columns for f in found for change in f.suggestions[:1])
        print(f"{name} planted in 400 rows: first in {hits} of {runs}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
