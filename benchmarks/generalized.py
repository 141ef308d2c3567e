"""Logistic and Poisson regression, up to estimates with their errors, beside the fastest peers."""

from functools import partial

import numpy as np
import polars as pl
from harness import FIXEST, Race, Workload, close, in_r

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


def untuned(job, setup, peer, rtol, rows=1_000_000, threshold=0.3, **options):
    """A skewed column, and a factor of 100 levels of very unequal sizes."""

    def prepare(folder):
        random = np.random.default_rng(0)
        x, g = random.normal(size=(4, rows)), (100 * random.random(rows) ** 2).astype(int)
        signal = 0.6 * x[0] - 0.1 * np.exp(x[1]) + 0.4 * random.normal(size=100)[g]
        y = signal + random.logistic(size=rows) > threshold
        data = pl.DataFrame({"a": x[0], "b": np.exp(x[1]), "c": x[2], "d": x[3], "g": g, "y": y})
        return Race(
            lambda: job(bh.fit("y ~ . - g + C(g)", data, family="binomial", **options)),
            in_r(folder, data, setup, peer),
            partial(close, rtol=rtol),
        )

    return prepare


def slope(fit, *keys):
    """Of the column `a`, from the whole result."""
    return [fit.to_dict()["coefficients"][1][key] for key in keys]


# Each is betahat's job, R's setup and job, and how closely they agree. fixest absorbs the factor.
ERRORS = (
    lambda fit: slope(fit, "estimate", "std_error"),
    FIXEST,
    "coeftable(feglm(y ~ a + b + c + d | g, d, binomial, 'iid'))['a', 1:2]",
    1e-3,
)
ANOVA = (
    lambda fit: fit.anova().table["chi_square"],
    FIXEST,
    """x <- c("a", "b", "c", "d")
    of <- function(x, ...) deviance(feglm(xpd(y ~ .[x]), d, binomial, ...))
    c(sapply(x, function(v) of(setdiff(x, v), fixef = "g")), of(x)) - of(x, fixef = "g")""",
    1e-3,
)
# The folds differ, so each side picks a neighbour of the same strength.
LASSO = (
    lambda fit: slope(fit, "estimate"),
    "library(glmnet); x <- sparse.model.matrix(y ~ a + b + c + d + factor(g), d)[, -1]",
    "coef(cv.glmnet(x, d$y, family = 'binomial'), s = 'lambda.min')[2]",
    1e-2,
)
FIRTH = (
    lambda fit: slope(fit, "estimate", "conf_low", "conf_high"),
    "library(logistf)",
    "with(logistf(y ~ . - g + factor(g), d), c(coefficients[2], ci.lower[2], ci.upper[2]))",
    1e-4,
)
WORKLOADS = [
    Workload("logistic, 1M x 20", logistic, "scikit-learn", 5),
    Workload("logistic, 1000 x 10", small_logistic, "statsmodels", 5),
    Workload("Poisson, 1M x 5 and three factors", poisson, "pyfixest", 4),
    Workload("logistic, 1M rows, rare events", untuned(*ERRORS, threshold=7), "fixest"),
    Workload("logistic, 1M rows, fit and anova", untuned(*ANOVA), "fixest's refits"),
    Workload("logistic lasso, 1M rows", untuned(*LASSO, penalty="lasso"), "glmnet"),
    Workload(
        "logistic lasso, 1,000 rows", untuned(*LASSO[:3], 0.2, 1000, penalty="lasso"), "glmnet"
    ),
    Workload("Firth with intervals, 2,000 rows", untuned(*FIRTH, 2000, firth=True), "logistf"),
]
