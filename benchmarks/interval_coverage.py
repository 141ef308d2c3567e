"""How often 95% prediction intervals cover new rows: `python benchmarks/interval_coverage.py N`."""

import sys

import numpy as np

import betahat as bh

NEW = 2000
# The errors' standard deviation from x, which is uniform on 0 to 1, and their distribution.
CASES = {
    "equal": (lambda x: 1 + 0 * x, "normal"),
    "equal, heavy tails": (lambda x: 1 + 0 * x, "t"),
    "in proportion to x": (lambda x: 0.1 + x, "normal"),
    "the same, skewed": (lambda x: 0.1 + x, "exponential"),
    "exponential in x": (lambda x: np.exp(3 * x), "normal"),
}


def table(rng, rows, columns, spread, shape):
    x = rng.uniform(size=(columns, rows))
    noise = {
        "normal": rng.normal(size=rows),
        "t": rng.standard_t(4, rows),
        "exponential": rng.exponential(size=rows) - 1,
    }[shape]
    return {f"x{j}": x[j] for j in range(columns)} | {"y": x[0] + spread(x[0]) * noise}


def run(rng, rows, columns, case):
    """Whether the intervals changed; then for both kinds, the coverage in each fifth of x."""
    fit, new = bh.ols("y ~ .", table(rng, rows, columns, *case)), table(rng, NEW, columns, *case)
    ours, textbook = fit.predict(new), fit.predict(new, "classical")
    fifth, found = (new["x0"] * 5).astype(int), []
    for each in (ours, textbook):
        inside = (each["lower"].to_numpy() <= new["y"]) & (new["y"] <= each["upper"].to_numpy())
        found.append(np.bincount(fifth, inside) / np.bincount(fifth))
    return not ours.equals(textbook), found


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("variance, rows, columns: changed; coverage and its worst fifth; the same, classical")
    for name, case in CASES.items():
        for rows, columns in ((20, 1), (50, 1), (100, 5), (1000, 5)):
            runs = [run(rng, rows, columns, case) for _ in range(int(sys.argv[1]))]
            changed, fifths = (np.mean(each, axis=0) for each in zip(*runs, strict=True))
            shown = "; ".join(f"{each.mean():.1%} {each.min():.1%}" for each in fifths)
            print(f"{name}, {rows}, {columns}: {changed:.0%}; {shown}")
