"""Seeded designs. Run as a program, it writes them to a folder for reference.R."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

RANDOM = [
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(1 | outer/g)",
    "(1 | g) + (1 | h)",
    "(x | g) + (z | h)",
    "(x + z | g)",
    "(0 + x | g) + (1 | outer:h)",
    "(f | g)",
    "(x | outer/g) + (1 | h)",
]
# The last ones have over a hundred outer groups, whose algebra is sparse.
SEEDS, MANY_OUTER = [*range(60), 63, 64, 65, 69, 73], 61


def table(seed, groups=None):
    """Every third is balanced. Some variances are 0, so that many fits are singular."""
    random = np.random.default_rng(seed)
    groups = groups or (360 if seed >= MANY_OUTER else int(random.integers(16, 45)))
    sizes = np.full(groups, 6) if seed % 3 == 0 else random.integers(1, 14, groups)
    g = np.repeat(np.arange(groups), sizes)
    n, outer = len(g), g % (120 if seed >= MANY_OUTER else 7)
    h, f = random.integers(0, 9, n), random.integers(0, 3, n)
    h = random.integers(0, 110, n) if seed in (64, 65) else h
    x, z, w = random.normal(2, 1, n), random.normal(size=n), random.uniform(0.3, 3, n)
    spreads = random.choice([0, 0.3, 1, 3], 6)
    effects = random.normal(size=(6, max(groups, 9))) * spreads[:, None]
    y = 5 + x + 0.3 * f + effects[0, g] + effects[1, g] * x + effects[2, g] * z
    y += effects[3, outer] + effects[4, h] + effects[5, h] * z + random.normal(size=n) / np.sqrt(w)
    labels = {"g": [f"p{i:02}" for i in g], "f": np.array(["a", "b", "c"])[f]}
    between = random.normal(size=groups)[g]
    return pl.DataFrame(dict(y=y, x=x, z=z, w=w, between=between, outer=outer, h=h, **labels))


def model(seed):
    formula = f"y ~ x + between + f + {RANDOM[seed % len(RANDOM)]}"
    formula = formula.replace(" + (1 | h)", "") if seed == 69 else formula
    return {
        "seed": seed,
        "formula": formula,
        "ml": seed // 10 % 3 == 1,
        "weights": "w" if seed >= 30 else None,
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for seed in SEEDS:
        table(seed).write_csv(folder / f"{seed}.csv")
    (folder / "models.json").write_text(json.dumps([model(seed) for seed in SEEDS]))
