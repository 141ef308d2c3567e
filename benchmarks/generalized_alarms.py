"""How often the checks of a right generalized model warn: python generalized_alarms.py [FITS]."""

import sys
from collections import Counter

import numpy as np

import betahat as bh

DRAWS = {
    "binomial": lambda r, s: s + r.logistic(size=len(s)) > 0.3,
    "trials": lambda r, s: r.binomial(8, 1 / (1 + np.exp(-s))),
    "poisson": lambda r, s: r.poisson(np.exp(0.5 + s)),
    "quasipoisson": lambda r, s: r.negative_binomial(np.exp(1 + s) / 2, 1 / 3),
    "negbin": lambda r, s: r.poisson(np.exp(1 + s) * r.gamma(2, 1 / 2, len(s))),
    "gamma": lambda r, s: np.exp(s) * r.gamma(3, size=len(s)),
}


def warnings(random, kind, rows):
    x, z, g = random.normal(size=rows), random.uniform(-1, 1, rows), random.choice([*"abc"], rows)
    y = DRAWS[kind](random, 0.6 * x - 0.4 * z + 0.4 * (g == "b"))
    options = {"family": "binomial", "trials": "n"} if kind == "trials" else {"family": kind}
    fit = bh.fit(
        "y ~ x + z + g", {"x": x, "z": z, "g": g, "y": y, "n": np.full(rows, 8)}, **options
    )
    return [name for name, check in fit.check().checks.items() if check.warns]


if __name__ == "__main__":
    fits, random = int(sys.argv[1]) if sys.argv[1:] else 200, np.random.default_rng(0)
    for kind in DRAWS:
        for rows in (100, 1000):
            found = [warnings(random, kind, rows) for _ in range(fits)]
            causes = dict(Counter(name for names in found for name in names))
            print(f"{kind}, {rows} rows: {sum(map(bool, found)) / fits:.1%} {causes}", flush=True)
