"""Searches on 50,000 rows, beside loops of the peers' fits and R's leaps."""

import shutil
import subprocess
from functools import partial

import numpy as np
import polars as pl
import statsmodels.api as sm
from harness import FIXEST, Race, Timed, Workload, close, in_r

import betahat as bh

LEAPS = """
d <- read.csv(commandArgs(TRUE)[1])
x <- as.matrix(d[names(d) != "y"])
search <- function() {
  found <- summary(leaps::regsubsets(x, d$y, nvmax = ncol(x), really.big = TRUE))
  colnames(x)[found$which[which.min(found$bic), -1]]
}
cat(min(replicate(3, system.time(search())[["elapsed"]])), search())
"""


def candidates():
    """Ten of the 40 columns matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 50_000))
    y = rng.uniform(0.1, 1, 10) @ x[::4] + rng.normal(size=50_000)
    return pl.DataFrame({**{f"x{j}": column for j, column in enumerate(x)}, "y": y})


def forward(folder):
    table = candidates()
    x, y = sm.add_constant(table.drop("y").to_numpy()), table["y"].to_numpy()

    def loop():
        chosen, best = [0], sm.OLS(y, x[:, :1]).fit().aic
        while scores := {
            j: sm.OLS(y, x[:, [*chosen, j]]).fit().aic for j in range(41) if j not in chosen
        }:
            column = min(scores, key=scores.get)
            if scores[column] >= best:
                break
            chosen, best = [*chosen, column], scores[column]
        return sm.OLS(y, x[:, sorted(chosen)]).fit().params

    return Race(lambda: bh.select("y ~ .", table).fit.coefficients["estimate"], loop, close)


def beside_groups(groups, setup, fit, folder):
    """The peer is a forward search by AIC, written as a loop in R around its own `fit`."""
    firm = np.random.default_rng(1).integers(500, size=50_000)
    table = candidates().select(pl.nth(range(20)), y=pl.col("y") + np.sin(firm), firm=firm)
    loop = f"""
    aic <- function(x) {{
      f <- as.formula(paste("y ~", paste(c(1, x), collapse = "+"), "{groups}")); AIC({fit})
    }}
    chosen <- c(); best <- aic(chosen)
    while (length(left <- setdiff(names(d)[1:20], chosen))) {{
      scores <- sapply(left, function(x) aic(c(chosen, x)))
      if (min(scores) >= best) break
      chosen <- c(chosen, left[which.min(scores)]); best <- min(scores)
    }}
    match(chosen, names(d)) - 1"""

    def ours():
        return [int(term[1:]) for term in bh.select(f"y ~ . {groups}", table).steps["term"]]

    return Race(ours, in_r(folder, table, setup, loop), np.testing.assert_equal)


def best_subset(folder):
    table = candidates()

    def ours():
        return bh.select("y ~ .", table, "best", "bic").fit.coefficients["term"][1:].to_list()

    def leaps():
        command = ["Rscript", "-e", LEAPS, str(folder / "candidates.csv")]
        seconds, *terms = subprocess.check_output(command, text=True).split()
        return Timed(float(seconds), terms)

    if not has_leaps():
        return Race(ours)
    table.write_csv(folder / "candidates.csv")
    return Race(ours, leaps, np.testing.assert_equal)


def printed_factors(folder, rows=2000, levels=6):
    """Weak effects are the slow case, and printing repeats the search in ten folds."""
    rng = np.random.default_rng(0)
    codes = rng.integers(levels, size=(30, rows))
    y = sum(0.06 * rng.normal(size=levels)[own] for own in codes) + rng.normal(size=rows)
    table = pl.DataFrame({f"f{j}": [f"a{c}" for c in own] for j, own in enumerate(codes)})
    return Race(lambda: str(bh.select("y ~ .", table.with_columns(y=y), "best")))


def has_leaps():
    command = ["Rscript", "-e", "library(leaps)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


WORKLOADS = [
    Workload("forward AIC, 50k x 40", forward, "a loop of statsmodels fits", target=500),
    Workload(
        "forward AIC, 50k x 20, absorbed firms",
        partial(beside_groups, "| firm", FIXEST, "feols(f, d)"),
        "a loop of fixest fits",
    ),
    Workload(
        "forward AIC, 50k x 20, random firms",
        partial(beside_groups, "+ (1 | firm)", "library(lme4)", "lmer(f, d, REML = FALSE)"),
        "a loop of lme4 fits",
    ),
    Workload("best subset, 50k x 40", best_subset, "R's leaps", target=2),
    Workload("best subset of 30 factors, printed", printed_factors),
]
