"""Fits, from a table in memory or a file to estimates, standard errors and p-values."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.formula.api as smf
from harness import Race, Workload, close, run_betahat

import betahat as bh


def numbers(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    table = {f"x{j}": random.normal(size=rows) for j in range(columns)}
    signal = sum(random.normal() * column for column in table.values())
    return pl.DataFrame({"y": 1 + signal + random.normal(size=rows), **table})


def report(table, **options):
    predictors = [name for name in table.columns if name != "y"]
    fit = pds.lin_reg_report(*predictors, target="y", add_bias=True, **options)
    return table.select(fit.alias("report")).unnest("report")


def same_as_polars_ds(ours, theirs):
    """polars-ds has the intercept last."""
    for column, place in (("estimate", 1), ("std_error", 2)):
        close(np.roll(np.asarray(ours[column]), -1), theirs[:, place])


def race(table, ours=None, peer=None, **options):
    """`ours` is the same table in another library; `peer` has the options of polars-ds."""
    data = table if ours is None else ours
    return Race(
        lambda: bh.ols("y ~ .", data, **options).coefficients,
        lambda: report(table, **peer or {}),
        same_as_polars_ds,
    )


def dense(rows, columns, folder):
    return race(numbers(rows, columns))


def hc3(rows, folder):
    return race(numbers(rows, 20), peer={"std_err": "hc3"}, vcov="HC3")


def from_pandas(folder):
    table = numbers(1_000_000, 20)
    return race(table, table.to_pandas())


def row_major(folder):
    table = numbers(1_000_000, 20)
    y, x = table["y"].to_numpy(), table.drop("y").to_numpy(order="c")
    return Race(lambda: bh.ols(y, x).coefficients, lambda: report(table), same_as_polars_ds)


def narrow_types(folder):
    table = numbers(1_000_000, 20)
    types = (pl.Float32, pl.Int64, pl.Int32)
    return race(table.with_columns((pl.nth(j) * 50).cast(types[j % 3]) for j in range(1, 21)))


def gaps(folder):
    table, random = numbers(1_000_000, 20), np.random.default_rng(1)
    holes = {f"x{j}": pl.Series(random.random(len(table)) < 0.0053) for j in range(20)}
    table = table.with_columns(table[name].set(mask, None) for name, mask in holes.items())
    return race(table, peer={"null_policy": "skip"})


def weights(folder):
    """The weighted report of polars-ds 0.13 does not run on Polars 2."""
    import pyfixest

    table = numbers(1_000_000, 20).with_columns(w=pl.col("x0").abs() + 0.5)
    theirs, formula = table.to_pandas(), "y ~ " + " + ".join(table.columns[1:-1])
    return Race(
        lambda: bh.ols(formula, table, weights="w").coefficients,
        lambda: pyfixest.feols(formula, theirs, weights="w", vcov="iid").tidy(),
        same_slope,
    )


def nearly_twins(folder):
    """polars-ds loses about half of its digits here, so the answers are not compared."""
    table = numbers(1_000_000, 20).with_columns(x1=pl.col("x0") + pl.col("x1") * 1e-4)
    return Race(lambda: bh.ols("y ~ .", table).coefficients, lambda: report(table))


def with_factors(rows, levels):
    random, table = np.random.default_rng(2), numbers(rows, 5)
    for name, count in levels.items():
        labels = [f"{name}{level:04}" for level in range(count)]
        codes = random.integers(0, count, rows)
        column = pl.Series(name, labels, pl.Enum(labels)).gather(codes)
        table = table.with_columns(column, y=table["y"] + np.sin(codes))
    return table


def same_slope(ours, theirs):
    row = list(ours["term"]).index("x0")
    close([ours["estimate"][row], ours["std_error"][row]], theirs.loc["x0"].iloc[:2])


def factors(rows, levels, terms, folder, *, text=False, absorbed=False):
    """pyfixest reports every dummy too, unless it would run out of memory and so absorbs them."""
    import pyfixest

    table = with_factors(rows, levels)
    theirs = (table.cast(dict.fromkeys(levels, pl.String)) if text else table).to_pandas()
    ours, slopes = theirs if text else table, "y ~ x0 + x1 + x2 + x3 + x4"
    formula = f"{slopes} {'|' if absorbed else '+'} {terms}"
    return Race(
        lambda: bh.ols(f"{slopes} + {terms}", ours).coefficients,
        lambda: pyfixest.feols(formula, theirs, vcov="iid").tidy(),
        same_slope,
    )


def clustered(folder):
    import pyfixest

    table = with_factors(1_000_000, {"a": 2000})
    theirs, formula = table.to_pandas(), "y ~ x0 + x1 + x2 + x3 + x4"
    return Race(
        lambda: bh.ols(formula, table, cluster="a").coefficients,
        lambda: pyfixest.feols(formula, theirs, vcov={"CRV1": "a"}).tidy(),
        same_slope,
    )


def small_from_pandas(folder):
    table = numbers(1000, 10).to_pandas()
    formula = "y ~ " + " + ".join(table.columns[1:])

    def peer():
        fit = smf.ols(formula, table).fit()
        return fit.params, fit.bse, fit.pvalues

    return Race(
        lambda: bh.ols(formula, table).coefficients,
        peer,
        lambda ours, theirs: close(ours["std_error"], theirs[1]),
    )


def predictions(rows, folder):
    table = numbers(rows, 10)
    theirs, formula = table.to_pandas(), "y ~ " + " + ".join(table.columns[1:])
    ours, peer = bh.ols(formula, table), smf.ols(formula, theirs).fit()
    return Race(
        lambda: ours.predict(table),
        lambda: peer.get_prediction(theirs).summary_frame(),
        lambda ours, theirs: close(ours["upper"], theirs["obs_ci_upper"]),
    )


def csv_to_coefficients(folder):
    path = folder / "large.csv"
    numbers(1_000_000, 20).write_csv(path, float_precision=14)
    return Race(
        lambda: bh.ols("y ~ .", path).coefficients,
        lambda: report(pl.read_csv(path)),
        same_as_polars_ds,
    )


SCRIPT = """
import sys, pandas, statsmodels.formula.api as smf
print(smf.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""


def whole_process(table, formula, folder):
    path = folder / "data.csv"
    table().write_csv(path)
    script = [sys.executable, "-c", SCRIPT, path, formula]
    return Race(
        lambda: run_betahat("fit", path, formula),
        lambda: subprocess.run(script, check=True, capture_output=True),
    )


THREE = {"a": 8, "b": 24, "c": 100}
TEN = "y ~ " + " + ".join(f"x{j}" for j in range(10))

WORKLOADS = [
    Workload("dense, 2M x 20", partial(dense, 2_000_000, 20), "polars-ds", 5),
    Workload("wide, 200k x 200", partial(dense, 200_000, 200), "polars-ds", 3.2),
    Workload("HC3, 2M x 20", partial(hc3, 2_000_000), "polars-ds", 5),
    Workload(
        "1M rows, factors of 8, 24 and 100 levels",
        partial(factors, 1_000_000, THREE, "a + b + c"),
        "pyfixest",
        50,
    ),
    Workload("small, 1000 x 10, from pandas", small_from_pandas, "statsmodels", 10),
    Workload("small, 1000 x 10, from Polars", partial(dense, 1000, 10), "polars-ds", 1),
    Workload("357 MB CSV to coefficients", csv_to_coefficients, "Polars + polars-ds", 1.3),
    Workload(
        "command, 1000 x 10 CSV to printed summary",
        partial(whole_process, partial(numbers, 1000, 10), TEN),
        "statsmodels script",
        2,
    ),
    Workload(
        "command, demo CSV with factors and gaps",
        partial(whole_process, bh.demo_data, "count ~ C(hour) + temperature + district"),
        "statsmodels script",
        2,
    ),
    Workload(
        "command, 1M x 10 CSV to printed summary",
        partial(whole_process, partial(numbers, 1_000_000, 10), TEN),
        "statsmodels script",
    ),
    Workload("medium, 50k x 20", partial(dense, 50_000, 20), "polars-ds", 2),
    Workload("narrow, 5M x 2", partial(dense, 5_000_000, 2), "polars-ds"),
    Workload("2,000 columns, 20k rows", partial(dense, 20_000, 2000), "polars-ds"),
    Workload("from pandas, 1M x 20", from_pandas, "polars-ds"),
    Workload("row-major array, 1M x 20", row_major, "polars-ds", 3),
    Workload("float32 and integers, 1M x 20", narrow_types, "polars-ds"),
    Workload("gaps in 10% of the rows, 1M x 20", gaps, "polars-ds", 3),
    Workload("weights, 1M x 20", weights, "pyfixest"),
    Workload("exact path, 1M x 20", nearly_twins, "polars-ds", 1),
    Workload("HC3, 1000 x 20", partial(hc3, 1000), "polars-ds", 1),
    Workload("2,000 clusters, 1M x 5", clustered, "pyfixest"),
    Workload(
        "pandas with three text columns, 1M rows",
        partial(factors, 1_000_000, THREE, "a + b + c", text=True),
        "pyfixest",
    ),
    Workload(
        "interaction of 8 and 24 levels, 1M rows",
        partial(factors, 1_000_000, {"a": 8, "b": 24}, "a * b"),
        "pyfixest",
    ),
    Workload(
        "a factor of 2,000 levels, 1M rows",
        partial(factors, 1_000_000, {"a": 2000}, "a", absorbed=True),
        "pyfixest, absorbing it",
    ),
    Workload("predictions, 1000 x 10", partial(predictions, 1000), "statsmodels"),
    Workload("predictions, 1M x 10", partial(predictions, 1_000_000), "statsmodels"),
]
