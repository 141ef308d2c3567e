"""The results paragraph, against statsmodels' numbers."""

import re

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import betahat as bh
from betahat import tables
from betahat.results.reports.labels import Labels
from betahat.results.reports.narrative import results_paragraphs


def told(formula, data, lang="en", labels=None, **options):
    blocks = results_paragraphs(bh.ols(formula, data, **options).model, Labels(labels))
    return " ".join(tables.to_text(tables.Document(None, blocks, style="apa"), lang).split())


def oracle(formula, data):
    return smf.ols(formula, data.to_pandas()).fit()


def test_the_model_rows_overall_test_and_an_effect(bikes):
    formula = "count ~ wind + ozone"
    text, known = told(formula, bikes), oracle(formula, bikes)
    low, high = known.conf_int().loc["wind"]
    assert f"of count on wind and ozone was fitted to {known.nobs:,.0f} rows" in text
    assert f"{1500 - known.nobs:.0f} rows had missing values" in text
    assert f"{known.rsquared:.1%} of the variance" in text
    assert f"F(2, {known.df_resid:.0f}) = {known.fvalue:.2f}" in text
    assert f"B = {known.params['wind']:.2f}, 95% CI [{low:.2f}, {high:.2f}]" in text


def test_a_level_is_compared_with_the_chosen_reference(bikes):
    known = oracle("count ~ C(district, Treatment('north'))", bikes).params.iloc[1]
    expected = f"central compared with district = north, the mean of count was {known:.2f} higher"
    assert expected in told("count ~ C(district, ref='north')", bikes)


@pytest.mark.parametrize("log", ["log", "log2", "log10"])
def test_logs_become_percentages_whatever_their_base(bikes, log):
    elasticity = oracle("np.log(count) ~ np.log(humidity)", bikes).params.iloc[1]
    expected = f"10% higher humidity, the geometric mean of count was {1 - 1.1**elasticity:.1%}"
    assert f"{expected} lower" in told(f"{log}(count) ~ {log}(humidity)", bikes)


def test_a_logged_predictor_alone_keeps_the_units_of_the_response(bikes):
    known = oracle("count ~ np.log(humidity)", bikes)
    low, high = known.conf_int().iloc[1] * np.log(1.1)
    expected = (
        f"difference {known.params.iloc[1] * np.log(1.1):.2f}, 95% CI [{low:.2f}, {high:.2f}]"
    )
    assert expected in told("count ~ log(humidity)", bikes)


def test_a_shifted_log_names_what_the_percentage_is_of(bikes):
    text = told("log(count + 5) ~ log1p(humidity)", bikes)
    assert "10% higher (humidity + 1), the geometric mean of (count + 5)" in text


def test_a_standardized_predictor_is_per_standard_deviation(bikes):
    sd = bikes["temperature"].std()
    slope = oracle("count ~ temperature", bikes).params.iloc[1]
    expected = (
        f"deviation of temperature ({sd:.2f} units), the mean of count was {slope * sd:.2f} higher"
    )
    assert expected in told("count ~ temperature", bikes, standardize=True)


def test_effects_in_an_interaction_say_where_they_hold(bikes):
    text = told("count ~ temperature * holiday", bikes)
    workdays, holidays = (
        oracle("count ~ temperature", bikes.filter(pl.col("holiday") == day)).params.iloc[1]
        for day in (False, True)
    )
    assert (
        f"temperature, where holiday = False, the mean of count was {workdays:.2f} higher" in text
    )
    assert "holiday = False, where temperature = 0," in text
    assert re.search(rf"slope of count on temperature [^(]*\(B = {holidays - workdays:.2f}", text)
    assert "where temperature is at its mean" in told(
        "count ~ center(temperature) * holiday", bikes
    )


@pytest.mark.parametrize("curve", ["temperature + I(temperature**2)", "poly(temperature, 2)"])
def test_a_curve_gets_a_joint_test_and_no_slope(bikes, curve):
    full = oracle("count ~ temperature + I(temperature**2) + wind", bikes)
    f_value = full.compare_f_test(oracle("count ~ wind", bikes))[0]
    text = told(f"count ~ {curve} + wind", bikes)
    assert "unit of temperature" not in text
    assert text.count(f"F(2, 1496) = {f_value:.2f}") == 1


def test_no_effect_is_claimed_for_columns_that_repeat_each_other(bikes):
    text = told("count ~ wind + gust + rain", bikes.with_columns(gust=2 * pl.col("wind")))
    assert "unit of wind" not in text
    assert "separate effects for wind and gust" in text
    assert "For rain = 1 compared with rain = 0, the mean" in text


def test_without_an_intercept_levels_are_not_differences(bikes):
    text = told("count ~ 0 + district", bikes)
    assert "compared with" not in text
    assert "about zero" in text


@pytest.mark.parametrize("lang", ["en", "ko"])
@pytest.mark.parametrize(
    "formula",
    [
        "count ~ 1",
        "count ~ C(hour) * rain",
        "sqrt(count) ~ wind * humidity * holiday",
        "holiday ~ district + district:wind + date + month(date)",
        "count ~ bs(wind, df=4) * district + rain:humidity",
        "count ~ district:holiday",
        "I(2 * wind) ~ wind",
    ],
)
def test_any_model_is_told_without_holes_or_causes(bikes, formula, lang):
    text = told(formula, bikes, lang)
    assert not re.search(r"nan|None|[{}]|= -[,)]|\b(caused|increases|leads to|affects)\b", text)
    assert "1,500" in text
    assert bool(re.search("[가-힣]", text)) == (lang == "ko")


def test_labels_replace_columns_everywhere(bikes):
    labels = {"count": "대여량", "district": "지역", "wind": "풍속"}
    text = told("log(count) ~ C(district) * log(wind)", bikes, "ko", labels)
    assert not re.search("count|district|wind", text)
    assert "지역 = east" in text


@pytest.mark.parametrize("term", ["income", "center(income)"])
def test_a_predictor_in_small_units_is_told_for_many_of_them(bikes, term):
    data = bikes.with_columns(income=pl.col("temperature") * 1e6)
    slope = oracle("count ~ temperature", data).params.iloc[1] / 1e6
    expected = f"10,000 units of income, the mean of count was {slope * 1e4:.3f} higher"
    assert expected in told(f"count ~ {term}", data)
    rate = oracle("np.log(count) ~ temperature", data).params.iloc[1] / 1e6
    expected = (
        f"1,000,000 units of income, the geometric mean of count was {np.expm1(rate * 1e6):.1%}"
    )
    assert expected in told(f"log(count) ~ {term}", data)


def test_a_step_stays_within_the_range_of_its_predictor(bikes):
    assert "additional 10 units of temperature" in told("I(count / 1e7) ~ temperature", bikes)


def test_a_difference_in_a_scaled_response_says_so(bikes):
    slope = oracle("count ~ temperature", bikes).params.iloc[1] / bikes["count"].std()
    assert f"standardized count was {slope:.3f} higher" in told("scale(count) ~ temperature", bikes)


def test_a_derived_square_is_told_with_its_column_as_one_curve(bikes):
    text = told("count ~ wind + square", bikes, derive={"square": "wind**2"})
    known = oracle("count ~ wind + I(wind**2)", bikes)
    assert text.count(f"F(2, {known.df_resid:.0f}) = {known.fvalue:.2f}") == 2
    assert "B = " not in text
