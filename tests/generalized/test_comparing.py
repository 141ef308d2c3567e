"""Fits that differ in their family or penalty, side by side."""

import json

import pytest
from numpy.testing import assert_allclose

import betahat as bh


# n <- MASS::glm.nb(count ~ x + z, d); p <- glm(formula, poisson, d)
# g <- 2 * (logLik(n) - logLik(p))
# c(g, (pchisq(g, df, lower = FALSE) + pchisq(g, df - 1, lower = FALSE)) / 2, AIC(p), AIC(n))
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("count ~ x + z", [336.160834699, 1, 2.18754141262e-75, 1384.97073213]),
        ("count ~ x", [345.584388144, 2, 4.72577951985e-76, 1392.39428557]),
    ],
)
def test_poisson_against_negative_binomial_is_tested_at_the_boundary(table, formula, expected):
    fits = bh.fit(formula, table, family="poisson"), bh.fit("count ~ x + z", table, family="negbin")
    for order in (1, -1):
        found = bh.compare(fits[::order], folds=2)
        test = found.models.select("chi_square", "chi_square_df", "chi_square_p_value").row(1)
        assert_allclose([*test, *found.models["aic"][::order]], [*expected, 1050.80989743], 1e-8)
        assert all(words in str(found) for words in ("negative binomial regression", "boundary"))
        assert "criteria_aligned" not in [note.code for note in found.notes]


def test_no_test_sets_theta_against_further_terms(table):
    fits = (
        bh.fit("count ~ x", table, family="negbin"),
        bh.fit("count ~ x + g", table, family="poisson"),
    )
    assert bh.compare(fits, folds=2).to_dict()["models"][1]["chi_square"] is None


def test_counts_that_vary_too_little_give_no_evidence_for_theta(table):
    fits = [bh.fit("w ~ x", table, family=family) for family in ("poisson", "negbin")]
    assert bh.compare(fits, folds=2).models["chi_square_p_value"][1] == 1


@pytest.mark.parametrize(
    ("y", "own", "other"),
    [
        ("cost", {}, {"penalty": "ridge", "strength": 1}),
        ("cost", {}, {"link": "log"}),
        ("count", {"family": "poisson"}, {"family": "poisson", "penalty": "lasso"}),
        ("count", {"family": "quasipoisson"}, {"family": "negbin"}),
        ("yes", {"family": "binomial"}, {"family": "binomial", "firth": True}),
        ("yes", {"family": "binomial"}, {"family": "binomial", "link": "probit"}),
    ],
)
def test_each_fit_keeps_its_estimator_and_is_scored_on_the_same_folds(
    table, y, own, other, tmp_path
):
    fits = [bh.fit(f"{y} ~ x + z", table, **options) for options in (own, other)]
    found, key = bh.compare([*fits, "+ g"], folds=3), "deviance" if own else "rmse"
    fits.append(bh.fit(f"{y} ~ x + z + g", table, **other))
    assert_allclose(found.models[key], [bh.validate(fit, folds=3).to_dict()[key] for fit in fits])
    for ours, theirs in zip(found.fits, fits, strict=True):
        assert_allclose(ours.coefficients["estimate"], theirs.coefficients["estimate"])
    code = found.report(tmp_path / "a.md", lang="ko").read_text(encoding="utf-8").split("```")[-2]
    again = eval(code[code.index("bh.compare") : code.index(".report(")], {"bh": bh, "data": table})
    assert again.to_dict() == found.to_dict()


def test_the_command_compares_saved_models(table, cli, tmp_path):
    table.write_csv(data := tmp_path / "a.csv")
    saved = [tmp_path / f"{family}.json" for family in ("poisson", "negbin")]
    for path in saved:
        cli(
            "fit", data, "count ~ x + v", "--derive", "v=2*z", "--family", path.stem, "--save", path
        )
    status, printed, _ = cli("compare", data, *saved, "+ g", "--folds", 2, "--json")
    models = json.loads(printed)["models"]
    assert (status, len(models)) == (0, 3)
    # As in R, above.
    assert models[1]["chi_square"] == pytest.approx(336.160834699)
    table.head(50).write_csv(data)
    status, _, error = cli("compare", data, *saved)
    assert status == 2
    assert "poisson.json" in error
