"""Factors that lie within others. The expected values are cell means, and refits by algebra."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

ROOMS = {"r1": "a", "r2": "a", "r3": "a", "r4": "b", "r5": "b", "r6": "c", "r7": "c"}
TOWNS = {"a": "old", "b": "old", "c": "new"}


def pupils(sizes):
    random = np.random.default_rng(4)
    room = np.repeat(list(ROOMS), sizes)
    school = [ROOMS[name] for name in room]
    x = random.normal(size=len(room))
    y = 50 + 2 * x + np.repeat(random.normal(size=7) * 4, sizes) + random.normal(size=len(room))
    table = pl.DataFrame({"y": y, "x": x, "room": room, "school": school})
    return table.with_columns(
        town=pl.col("school").replace(TOWNS),
        number=pl.col("room").rank("dense").over("school").cast(pl.String) + "th",
    )


DATA = pupils([3, 5, 4, 6, 3, 4, 7])
MEANS = dict(DATA.group_by("room").agg(pl.mean("y")).iter_rows())
SCHOOLS = [np.mean([MEANS[room] for room in ROOMS if ROOMS[room] == name]) for name in "abc"]


def rss(*factors):
    x = np.column_stack([DATA["x"], *(DATA[name].to_dummies().to_numpy() for name in factors)])
    residuals = DATA["y"].to_numpy() - x @ np.linalg.lstsq(x, DATA["y"].to_numpy())[0]
    return residuals @ residuals


@pytest.mark.parametrize("type", [2, 3])
@pytest.mark.parametrize("terms", list(permutations(["x", "school", "room"])))
def test_the_order_of_the_terms_changes_no_test(terms, type):
    table = bh.ols("y ~ " + " + ".join(terms), DATA).anova(type).to_dict()["anova"]
    rows = {row["term"]: row for row in table}
    assert [rows[term]["df"] for term in ("x", "school", "room")] == [1, 0, 4]
    assert rows["room"]["sum_sq"] == pytest.approx(rss("school") - rss("room"), rel=1e-10)


@pytest.mark.parametrize(
    "terms", ["school + room", "room + school", "school + school:room", "school + school:number"]
)
def test_a_school_s_mean_is_that_of_its_own_rooms(terms):
    means = bh.ols(f"y ~ {terms}", DATA).means("school")
    assert_allclose(means["estimate"], SCHOOLS, rtol=1e-12)
    sizes = DATA.group_by("room").len().sort("room")["len"].to_numpy()
    sigma = ((DATA["y"] - DATA["room"].replace_strict(MEANS)) ** 2).sum() / (len(DATA) - 7)
    assert means["std_error"][0] == pytest.approx((sigma * sum(1 / sizes[:3]) / 9) ** 0.5)


def test_every_level_of_nesting_shares_its_weight_out_equally():
    fit = bh.ols("y ~ room + town + school", DATA)
    assert_allclose(fit.means("town")["estimate"], [SCHOOLS[2], np.mean(SCHOOLS[:2])], rtol=1e-12)
    assert_allclose(fit.means("room")["estimate"], [MEANS[room] for room in ROOMS], rtol=1e-12)


def test_a_slope_is_averaged_over_the_rooms_of_each_school():
    slopes = bh.ols("y ~ x * room + x * school", DATA).slopes("x", by="school")
    own = [np.polyfit(*DATA.filter(room=room)["x", "y"], 1)[0] for room in ROOMS]
    expected = [np.mean(own[:3]), np.mean(own[3:5]), np.mean(own[5:])]
    assert_allclose(slopes["estimate"], expected, rtol=1e-8)


def test_coefficients_that_do_not_exist_need_no_rows():
    fit = bh.ols("y ~ school + school:room", pupils([2] * 7))
    assert (len(fit.coefficients), fit.statistics.df_resid) == (21, 7)
    with pytest.raises(bh.BetahatError, match=r"7 coefficients"):
        bh.ols("y ~ school + school:room", pupils([1] * 7))


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
def test_a_coefficient_that_rests_on_a_dropped_column_is_marked(style, tmp_path):
    data = DATA.with_columns(treated=(pl.col("school") == "c").cast(int))
    fit = bh.ols("y ~ x + treated + room", data)
    text = fit.report(tmp_path / "report.md", style=style).read_text(encoding="utf-8")
    assert "treated †" in text
    assert "x †" not in text
    assert "Reference level" not in text
    assert "† The data cannot separate" in text
    assert "†" not in str(bh.ols("y ~ x + room", data))


def test_a_group_of_a_factor_s_own_levels_leaves_their_weights_equal():
    k, b = np.arange(60) % 4, np.arange(60) % 3 == 0
    y = k**2 + 2 * b + np.sin(np.arange(60))
    fitted = np.linalg.lstsq(np.column_stack([k[:, None] == range(4), b]) * 1.0, y)[0]
    means = bh.ols("y ~ b + I(k > 2) + C(k)", {"y": y, "b": b, "k": k}).means("b")
    expected = fitted[:4].mean() + np.array([0, fitted[4]])
    np.testing.assert_allclose(means.table["estimate"], expected, rtol=1e-12)
