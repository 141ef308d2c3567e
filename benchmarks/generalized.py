"""Logistic and Poisson regression, up to estimates with their errors, beside the fastest peers."""

import numpy as np
import polars as pl
from harness import Race, Workload, close

import betahat as bh


def logistic_table(rows, width):
    random = np.random.default_rng(0)
    x = random.normal(size=(width, rows))
    y = random.normal(size=width) / 4 @ x + random.logistic(size=rows) > 0.3
    return pl.DataFrame({**{f"x{i}": column for i, column in enumerate(x)}, "y": y.astype(int)})


def logistic(folder):
    """scikit-learn gives no errors, and stops at about four digits."""
    from sklearn.linear_model import LogisticRegression

    data = logistic_table(1_000_000, 20)
    x, y = data.drop("y").to_numpy(order="c"), data["y"].to_numpy()
    return Race(
        lambda: bh.fit("y ~ .", data, family="binomial").coefficients,
        lambda: LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x, y),
        lambda ours, theirs: np.testing.assert_allclose(
            ours["estimate"][1:], theirs.coef_[0], atol=1e-3
        ),
    )


def small_logistic(folder):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data = logistic_table(1000, 10).to_pandas()
    formula = "y ~ " + " + ".join(data.columns[:-1])
    return Race(
        lambda: bh.fit(formula, data, family="binomial").coefficients,
        lambda: smf.glm(formula, data, family=sm.families.Binomial()).fit().bse,
        lambda ours, theirs: close(ours["std_error"], theirs, rtol=1e-4),
    )


def poisson(folder, rows=1_000_000):
    """pyfixest absorbs the factors; betahat reports each of their levels."""
    import pyfixest as pf

    random = np.random.default_rng(0)
    x = random.normal(size=(5, rows))
    factors = {
        name: random.integers(n, size=rows) for name, n in {"a": 8, "b": 24, "c": 100}.items()
    }
    predictor = random.normal(size=5) / 5 @ x
    predictor += sum(0.3 * random.normal(size=100)[levels] for levels in factors.values())
    numbers = {f"x{i}": column for i, column in enumerate(x)}
    data = pl.DataFrame({**numbers, **factors, "y": random.poisson(np.exp(predictor))}).to_pandas()
    formula = "y ~ " + " + ".join(numbers)
    return Race(
        lambda: bh.fit(f"{formula} + C(a) + C(b) + C(c)", data, family="poisson").coefficients,
        lambda: pf.fepois(f"{formula} | a + b + c", data, vcov="iid").coef(),
        lambda ours, theirs: close(ours["estimate"][1:6], theirs, rtol=1e-4),
    )


def untuned(job, rows=1_000_000, threshold=0.3, **options):
    """A skewed column, and a factor of 100 levels of very unequal sizes."""

    def prepare(folder):
        random = np.random.default_rng(0)
        x, g = random.normal(size=(4, rows)), (100 * random.random(rows) ** 2).astype(int)
        signal = 0.6 * x[0] - 0.1 * np.exp(x[1]) + 0.4 * random.normal(size=100)[g]
        y = signal + random.logistic(size=rows) > threshold
        data = pl.DataFrame({"a": x[0], "b": np.exp(x[1]), "c": x[2], "d": x[3], "g": g, "y": y})
        return Race(lambda: job(bh.fit("y ~ . - g + C(g)", data, family="binomial", **options)))

    return prepare


WORKLOADS = [
    Workload("logistic, 1M x 20", logistic, "scikit-learn", 5),
    Workload("logistic, 1000 x 10", small_logistic, "statsmodels", 5),
    Workload("Poisson, 1M x 5 and three factors", poisson, "pyfixest", 4),
    Workload("logistic, 1M rows, rare events", untuned(bh.Fit.to_dict, threshold=7)),
    Workload("logistic, 1M rows, fit and anova", untuned(bh.Fit.anova)),
    Workload("logistic lasso, 1M rows", untuned(bh.Fit.to_dict, penalty="lasso")),
    Workload("Firth with intervals, 2,000 rows", untuned(bh.Fit.to_dict, 2000, firth=True)),
]
