"""Simulated panels, and the same models by dense algebra on dummies."""

import numpy as np
import polars as pl


def panel(seed, workers=30, firms=6, years=5, islands=1, moving=0.4, kept=0.8):
    """Workers move only among the firms of their island. Firms are nested in industries."""
    random = np.random.default_rng(seed)
    worker, year = np.divmod(np.arange(workers * years), years)
    moves = (random.random(len(worker)) < moving) | (year == 0)
    firm = random.integers(firms, size=moves.sum())[moves.cumsum() - 1] + worker % islands * firms
    n, level = len(worker), random.normal(size=workers)[worker]
    x, z, other, shock = random.normal(size=(4, n)) + [[1], [0], [0], [0]] * level
    price = z + other / 2 + shock + level
    table = {
        "worker": worker * 7 + 1000,
        "firm": [f"f{each}" for each in firm],
        "industry": firm // 2,
        "year": year + 2011,
        "age": year + worker % 4,
        "cohort": worker % 4,
        "kind": random.choice(["a", "b", "c"], n),
        "w": random.uniform(0.2, 3, n),
        "x": x,
        "z": z,
        "other": other,
        "price": price,
        "y": x - price + 2 * level + np.sin(firm) + year / 3 + shock + random.normal(size=n),
        "visits": random.poisson(np.exp(x / 3 + level / 2 + np.sin(firm) / 2)),
    }
    return pl.DataFrame(table).filter(random.random(n) < kept)


def without_singletons(table, terms):
    while True:
        kept = table.filter(*(pl.len().over(term.split("^")) > 1 for term in terms))
        if len(kept) == len(table):
            return table
        table = kept


def dummies(table, terms):
    columns = [np.ones((len(table), 1))]
    for term in terms:
        codes = table.select(pl.struct(term.split("^")).rank("dense")).to_numpy().ravel() - 1
        columns.append(np.eye(codes.max() + 1)[codes])
    return np.hstack(columns)


def basis(matrix):
    """Orthonormal columns with the same span."""
    u, s, _ = np.linalg.svd(matrix, full_matrices=False)
    return u[:, s > 1e-9 * s[0]]


def by_dummies(table, names, terms, weights=None):
    """Weighted slopes, their bread, the swept columns, residuals, leverages and residual df."""
    root = np.sqrt(table[weights].to_numpy())[:, None] if weights else 1.0
    q, both = basis(dummies(table, terms) * root), table.select(*names, "y").to_numpy() * root
    both = both - q @ (q.T @ both)
    x, y = both[:, :-1], both[:, -1]
    bread = np.linalg.inv(x.T @ x)
    b = np.linalg.lstsq(x, y)[0]
    leverage = (q**2).sum(axis=1) + ((x @ bread) * x).sum(axis=1)
    return b, bread, x, y - x @ b, leverage, len(table) - len(names) - q.shape[1]
