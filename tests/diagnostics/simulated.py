"""Correct models of many shapes. Run this file to print each check's rate of false alarms."""

import sys
from collections import Counter

import numpy as np
import polars as pl

import betahat as bh

NOTES = ("unreliable_errors", "autocorrelation")


def correct_model(shape, n, seed):
    """A fit whose assumptions hold. Its slopes lie near the edge of significance."""
    random = np.random.default_rng([seed, n])
    k = min(n // 2, 60) if shape == "many columns" else 3
    x = random.lognormal(size=(k, n)) if shape == "skewed" else random.normal(size=(k, n))
    data, options = {f"x{j}": column for j, column in enumerate(x)}, {}
    noise = random.normal(size=n)
    if shape == "factor":
        data["g"] = np.char.add("g", np.minimum(random.geometric(0.25, n), 12).astype(str))
    elif shape in ("pairs", "small groups"):
        data["g"] = np.char.add("g", (np.arange(n) // (2 if shape == "pairs" else 5)).astype(str))
    elif shape == "weights":
        data["w"], options = random.lognormal(size=n), {"weights": "w"}
        noise /= np.sqrt(data["w"])
    elif shape == "HC3":
        noise, options = noise * np.exp(x[0] / 2) / 1.3, {"vcov": "HC3"}
    elif shape == "clustered":
        data["c"], options = np.arange(n) * 20 // n, {"cluster": "c"}
        data["x0"] = x[0] = random.normal(size=20)[data["c"]]
        noise = (noise + random.normal(size=20)[data["c"]]) / 1.4
    elif shape == "heavy tails":
        noise = random.standard_t(5, n) / 1.3
    slopes = random.uniform(0, 4, k) / np.sqrt(n) / x.std(axis=1)
    return bh.ols("y ~ .", pl.DataFrame({**data, "y": 5 + slopes @ x + noise}), **options)


def alarms(shape, n, runs):
    """How many of the models each check, and each of the summary's notes, alarmed at."""
    counts = Counter()
    for seed in range(runs):
        fit = correct_model(shape, n, seed)
        failed = [name for name, check in fit.check().checks.items() if check.verdict == "warning"]
        counts.update(failed + ["any"] * bool(failed))
        counts.update(f"note {note.code}" for note in fit.notes if note.code in NOTES)
    return counts


SIZES = {
    "normal": (20, 100, 1000),
    "skewed": (20, 100, 1000, 10_000),
    "factor": (30, 300),
    "many columns": (20, 100, 1000),
    "pairs": (40, 200),
    "small groups": (50, 300),
    "weights": (20, 300),
    "HC3": (50, 500),
    "clustered": (400,),
    "heavy tails": (50, 500),
}

if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for shape, sizes in SIZES.items():
        for n in sizes:
            rates = (f"{name} {count / runs:.1%}" for name, count in alarms(shape, n, runs).items())
            print(f"{shape}, {n} rows:", ", ".join(sorted(rates)), flush=True)
