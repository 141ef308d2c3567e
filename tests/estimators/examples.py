"""A table, and for each estimator the calls that the invariants are checked on."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

import betahat as bh


def _table(n=240):
    random = np.random.default_rng(11)
    x, z = random.normal(size=n), random.uniform(1, 9, size=n)
    g, store = random.choice(["east", "north", "west"], n), np.arange(n) % 20
    signal = 0.8 * x - 0.2 * (z - 5) + 0.7 * (g == "west") + random.normal(size=20)[store] / 2
    y = 3 + signal + random.normal(size=n)
    columns = {
        "y": y,
        "plain": y,
        "logit": (signal + random.logistic(size=n) > 0).astype(int),
        "x": x,
        "z": np.where(random.random(n) < 0.04, np.nan, z),
        "g": g,
        "w": random.uniform(0.5, 2, n),
        "store": store,
    }
    more = np.random.default_rng(12)
    columns |= {
        "left": np.where(columns["logit"], "yes", "no"),
        "visits": more.poisson(columns["w"] * np.exp(1 + signal / 2) * more.gamma(4, 1 / 4, n)),
        "cost": np.exp(signal / 2) * more.gamma(3, size=n),
    }
    return pl.DataFrame(columns, nan_to_null=True)


TABLE = _table()


@dataclass(frozen=True)
class Example:
    """`x` must be a term of the formula on its own."""

    estimator: str
    formula: str
    options: dict = field(default_factory=dict)
    tolerance: float = 1e-9
    """Between two fits of the same rows whose sums were taken in another order."""
    refused: tuple = ()
    """The analyses that it does not have."""

    def fit(self, data=TABLE, **more):
        return bh.fit(self.formula, data, **self.options, **more)

    def __str__(self):
        return "-".join([self.estimator, *map(str, self.options.values())])


EXAMPLES = [
    Example("ols", "y ~ x + z + g"),
    Example("ols", "y ~ x * g + poly(z, 2)", {"weights": "w", "cluster": "store"}),
    Example(
        "penalized",
        "y ~ x + z + g",
        {"penalty": "lasso", "strength": 0.02, "weights": "w"},
        refused=("check", "select"),
    ),
    Example(
        "penalized",
        "left ~ x + z + C(store)",
        {"family": "binomial", "penalty": "elastic", "strength": 0.01},
        refused=("check", "select"),
    ),
    Example("glm", "left ~ x + z + g", {"family": "binomial"}),
    Example("glm", "visits ~ x * g + offset(log(w))", {"family": "negbin", "cluster": "store"}),
    Example("glm", "cost ~ x + z + g", {"family": "gamma", "weights": "w"}),
    Example(
        "panel", "y ~ x + z | store + g", {"weights": "w", "cluster": "store"}, refused=("suggest",)
    ),
    Example(
        "panel",
        "y ~ x + g | z ~ I(z > 5) + I(w * z)",
        {"vcov": "HC1"},
        refused=("select", "suggest"),
    ),
    Example(
        "panel_poisson",
        "visits ~ x + z + offset(log(w)) | store + g",
        {"family": "poisson"},
        refused=("suggest",),
    ),
    Example("mixed", "y ~ x + z + g + (1 | store)", refused=("suggest",)),
    Example(
        "mixed", "y ~ x + z + (w | store) + (1 | g)", {"weights": "w"}, 1e-7, refused=("suggest",)
    ),
]
MINIMAL = [
    Example("plain", "plain ~ x + z + g", {"vcov": "HC3"}),
    Example("logit", "logit ~ x + z + g"),
]
