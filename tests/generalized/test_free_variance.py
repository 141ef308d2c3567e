"""Poisson's model under robust errors, or of amounts, assumes nothing about the variance."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import betahat as bh

N = 4000
CHANCE = np.random.default_rng(0)
X, EXPOSURE = CHANCE.normal(size=N), CHANCE.choice([1.0, 5.0, 40.0], N)
MEAN = np.exp(1 + X / 2)
DATA = {
    "x": X,
    "g": np.arange(N) % 50,
    "exposure": EXPOSURE,
    "copies": 1 + np.arange(N) % 7,
    "survey": CHANCE.uniform(500, 3000, N),
    "won": MEAN * CHANCE.gamma(2, 1e6, N),
    "tonnes": MEAN * CHANCE.gamma(2, 1e-3, N),
    "visits": CHANCE.poisson(30 * MEAN * CHANCE.gamma(2, 1 / 2, N)),
    "rate": CHANCE.poisson(MEAN * EXPOSURE) / EXPOSURE,
}
FREE = [
    ("won", {}),
    ("tonnes", {"cluster": "g"}),
    ("visits", {"vcov": "HC1"}),
    ("visits", {"vcov": "HC1", "weights": "survey"}),
]


@pytest.mark.parametrize(
    ("y", "options"),
    [*FREE, ("rate", {"weights": "exposure"}), ("visits", {}), ("visits", {"weights": "copies"})],
)
def test_prediction_intervals_cover_their_share(y, options):
    found = bh.fit(f"{y} ~ x", DATA, family="poisson", **options).predict(DATA)
    inside = (found["lower"].to_numpy() <= DATA[y]) & (DATA[y] <= found["upper"].to_numpy())
    # Four standard errors of a share among the 1,300 rows of the largest exposure.
    assert inside[EXPOSURE == 40].mean() == pytest.approx(0.95, abs=0.025)


def test_weighted_amounts_have_the_intervals_of_the_quasi_family():
    """The mean of so many gamma amounts, whose variance is their mean."""
    y = np.random.default_rng(2).gamma(30 * MEAN * EXPOSURE) / EXPOSURE
    fit = bh.fit("y ~ x", {**DATA, "y": y}, family="poisson", weights="exposure")
    found = fit.predict({"x": [0.0, 0.0], "exposure": [1.0, 40.0]})
    widths = (found["upper"] - found["lower"]).to_numpy()
    # Normal quantiles, which whole counts follow to one in ten at the narrower of the two.
    assert_allclose(widths, 2 * 1.96 * np.sqrt(30 * np.e / np.array([1, 40])), rtol=0.1)


@pytest.mark.parametrize(("y", "options"), FREE[:3])
def test_influence_is_that_of_the_quasi_family(y, options):
    fit = bh.fit(f"{y} ~ x", DATA, family="poisson", **options)
    peer = sm.GLM(DATA[y], sm.add_constant(X), sm.families.Poisson()).fit(scale="X2", rtol=1e-13)
    assert_allclose(fit.influence()["cooks_distance"], peer.get_influence().cooks_distance[0], 1e-6)


@pytest.mark.parametrize("absorbed", ["", "| g"])
@pytest.mark.parametrize(("y", "options"), FREE)
def test_a_wide_spread_raises_no_alarm_about_single_rows(y, options, absorbed):
    checks = bh.fit(f"{y} ~ x {absorbed}", DATA, family="poisson", **options).check().to_dict()
    warned = {name for name, check in checks["checks"].items() if check["verdict"] == "warning"}
    assert not warned & {"outliers", "influence"}


def test_a_gross_count_does_not_hide_behind_the_dispersion_that_it_causes():
    y = np.random.default_rng(1).poisson(MEAN) + 5000 * (np.arange(N) == 7)
    fit = bh.fit("y ~ x", {**DATA, "y": y}, family="poisson", cluster="g")
    assert fit.check().to_dict()["checks"]["outliers"]["rows"] == [8]


@pytest.mark.parametrize("absorbed", ["", "| g"])
def test_amounts_are_not_selected_by_a_likelihood_that_follows_their_unit(absorbed):
    with pytest.raises(bh.BetahatError, match=r'won is no count.*criterion="cv"'):
        bh.select(f"won ~ x + survey {absorbed}", DATA, family="poisson", vcov="HC1")


@pytest.mark.parametrize("absorbed", ["", "| g"])
def test_amounts_without_any_variance_can_be_saved_and_checked(absorbed, tmp_path):
    fit = bh.fit(f"y ~ x {absorbed}", {**DATA, "y": np.full(N, 2.5)}, family="poisson")
    fit.save(tmp_path / "model.json")
    fit.check().to_dict()
    assert_allclose(bh.load(tmp_path / "model.json").predict(DATA)["prediction"], 2.5, rtol=1e-9)
