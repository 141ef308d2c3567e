import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

NAMES = ("collinearity", "heteroskedasticity", "nonlinearity", "normality")
NAMES += ("autocorrelation", "outliers", "influence", "fragility")

random = np.random.default_rng(3)
A, B, E = random.normal(size=(3, 80))
DATA = pl.DataFrame(
    {
        "a": A,
        "b": B,
        "y": A + A**2 + E * np.exp(B / 2),
        "twice": 2 * A,
        "exact": 1 + A - B,
        "but_one": 1 + A - B + (np.arange(80) == 5),
        "flat": np.full(80, 3.0),
        "zero": np.zeros(80),
        "signs": np.tile([1.0, -1.0], 40),
        "one": ["only"] * 80,
        "lone": ["first", *["p", "q"] * 39, "last"],
        "many": [f"m{i // 2}" if i < 60 else f"s{i}" for i in range(80)],
        "w": np.r_[0.0, random.uniform(0.1, 5, 79)],
        "k": np.arange(80) // 8,
    }
)
FORMULAS = [
    *("y ~ 1", "y ~ a", "y ~ 0 + a", "y ~ one", "y ~ a + one + zero + flat", "y ~ a + twice + b"),
    *("y ~ lone", "y ~ a * lone", "y ~ 0 + lone + a", "y ~ many + a", "y ~ 0 + one + a"),
    *(
        "exact ~ a + b",
        "but_one ~ a + b",
        "flat ~ a",
        "zero ~ a",
        "signs ~ 1",
        "y ~ 0 + a:lone + b",
    ),
    *("y ~ poly(a, 3) + bs(b, df=4)", "y ~ many + lone + C(k)", "I(y > 1) ~ a + signs"),
]


def numbers(fit):
    checks = fit.check().checks.values()
    return [number for check in checks for number in (check.statistic, check.p_value, check.effect)]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"vcov": "HC3"}, {"cluster": "k"}], ids=str
)
def test_every_model_can_be_checked_and_shown(formula, options):
    fit = bh.ols(formula, DATA, **options)
    result = fit.check()
    assert tuple(json.loads(json.dumps(result.to_dict(), allow_nan=False))["checks"]) == NAMES
    for text in (result.summary(), result.summary("ko"), fit.vif().summary(), fit.summary()):
        assert " nan" not in text
    assert len(fit.influence()) == fit.statistics.nobs


@pytest.mark.parametrize("n", range(3, 10))
def test_very_few_rows(n):
    checks = bh.ols("y ~ a", DATA[:n]).check().checks
    assert (checks["outliers"].verdict == "skipped") == (n < 5)
    assert (checks["normality"].verdict == "skipped") == (n < 8)


def test_an_aliased_column_changes_nothing_and_has_no_vif():
    aliased, plain = bh.ols("y ~ a + twice + b", DATA), bh.ols("y ~ a + b", DATA)
    assert numbers(aliased) == pytest.approx(numbers(plain), nan_ok=True)
    vif = 1 / (1 - np.corrcoef(A, B)[0, 1] ** 2)
    assert aliased.vif()["vif"].to_list() == [pytest.approx(vif), None, pytest.approx(vif)]


@pytest.mark.parametrize("weights", [None, "w"])
def test_units_change_nothing(weights):
    moved = DATA.with_columns(
        a=pl.col("a") * 1e6 + 1e11,
        b=pl.col("b") * 1e-90,
        y=pl.col("y") * 1e90,
        w=pl.col("w") * 1e-9,
    )
    fits = [bh.ols("y ~ a + b", data, weights=weights) for data in (DATA, moved)]
    assert numbers(fits[1]) == pytest.approx(numbers(fits[0]), rel=1e-7, nan_ok=True)


def test_blocks_of_one_row_change_nothing(small_blocks):
    fits = [bh.ols("y ~ a + many", data, weights="w") for data in (DATA, small_blocks(DATA, 1))]
    assert numbers(fits[1]) == pytest.approx(numbers(fits[0]), nan_ok=True)


def test_a_row_of_leverage_one_has_no_influence_measures():
    row = bh.ols("y ~ a + lone", DATA).influence().row(-1, named=True)
    assert row["leverage"] == 1
    assert {row[name] for name in ("studentized", "cooks_distance", "dffits", "dfbetas_a")} == {
        None
    }


def test_a_loaded_model_keeps_its_vif_and_its_notes(tmp_path):
    fit = bh.ols("y ~ a + b + near", DATA.with_columns(near=A + E / 50))
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert "collinearity" in [note.code for note in loaded.notes]
    assert loaded.vif().to_dict() == fit.vif().to_dict()
    assert [check.verdict for check in loaded.check().checks.values()] == [
        "warning",
        *["skipped"] * 7,
    ]
    with pytest.raises(bh.BetahatError):
        loaded.influence()


def test_rows_go_by_the_pandas_index():
    data = pd.DataFrame({"a": A, "y": A + E}, index=[f"r{i}" for i in range(80)])
    data.loc["r2", "a"], data.loc["r9", "y"] = np.nan, 30
    fit = bh.ols("y ~ a", data)
    assert fit.influence()["studentized"].idxmax() == "r9"
    assert "r2" not in fit.influence().index
    assert fit.check().to_dict()["checks"]["outliers"]["rows"][0]["row"] == "r9"


def test_a_wide_factor_has_dfbetas_only_on_request():
    data = DATA.with_columns(g=pl.Series([f"g{i % 60}" for i in range(80)]))
    fit = bh.ols("y ~ a + g", data)
    assert fit.influence().columns[7:] == ["dfbetas_Intercept", "dfbetas_a"]
    assert (fit.influence(dfbetas=True).width, fit.influence(dfbetas=False).width) == (68, 7)


def test_the_command_writes_one_row_for_each_row_read(cli, tmp_path):
    gaps = pl.int_range(80).is_in([0, 30, 78, 79])
    DATA.with_columns(a=pl.when(~gaps).then("a")).write_csv(source := tmp_path / "in.csv")
    status, out, _ = cli("check", source, "y ~ a + b", "-o", tmp_path / "out.csv", "--json")
    written, expected = pl.read_csv(tmp_path / "out.csv"), bh.ols("y ~ a + b", source).influence()
    assert (status, json.loads(out)["output"]) == (0, str(tmp_path / "out.csv"))
    assert written["leverage"].is_null().arg_true().to_list() == [0, 30, 78, 79]
    assert written["dffits"].drop_nulls().to_list() == pytest.approx(expected["dffits"].to_list())
    assert cli("check", source, "y ~ a", "-o", source)[0] == 2


def test_the_command_takes_the_type_of_anova(cli, tmp_path):
    DATA.write_csv(source := tmp_path / "in.csv")
    rows = json.loads(cli("check", source, "y ~ a + b", "--anova-type", "1", "--json")[1])["anova"]
    y = DATA["y"].to_numpy()
    assert rows[0]["sum_sq"] == pytest.approx(np.corrcoef(A, y)[0, 1] ** 2 * y.var() * 80)
    assert cli("check", source, "y ~ a", "--anova-type", "4")[0] == 2
