"""Reports of fits, read back and compared with statsmodels."""

import json
from dataclasses import replace

import docx
import lxml.html
import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from reports.reading import READABLE, read, shows
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson

import betahat as bh
from betahat import tables
from betahat.cli import main
from betahat.messages import Text
from betahat.results.base import Result
from betahat.results.origin import Origin
from betahat.results.reproduce import python_code

FORMULA = "count ~ wind + ozone + district"
AWKWARD = ["<script>", "=1+1", "50% & more_", "a|b", "$x$"]


@pytest.fixture(scope="module")
def fit(bikes):
    return bh.ols(FORMULA, bikes)


@pytest.fixture(scope="module")
def known(bikes):
    return smf.ols(FORMULA, bikes.to_pandas()).fit()


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def agree(cells, values):
    return all(shows(cell, value) for cell, value in zip(cells, values, strict=True))


def rows_of(contents, name, length):
    """The cells after `name` in each row that has so many of them."""
    count = sum(name in row for row in contents.rows)
    rows = (contents.row(name, index=index) for index in range(count))
    return [row for row in rows if len(row) == length]


@pytest.mark.parametrize(("suffix", "lang"), list(zip(READABLE, ["en", "ko"] * 3, strict=True)))
def test_each_format_has_the_fits_numbers(fit, known, suffix, lang, tmp_path):
    contents = read(fit.report(tmp_path / f"r{suffix}", lang=lang))
    for name, values in known.summary2().tables[1].iterrows():
        assert agree(rows_of(contents, name, 6)[0], values)
    assert ("회귀계수" if lang == "ko" else "Coefficients") in contents.text
    assert f"betahat {bh.__version__}" in contents.text
    assert "ozone (158)" in contents.text


@pytest.mark.parametrize("suffix", [".md", ".xlsx", ".tex", ".svg"])
def test_apa_and_spss_add_beta_and_collinearity(fit, known, suffix, tmp_path):
    apa = read(fit.report(tmp_path / f"a{suffix}", style="apa"))
    spss = read(fit.report(tmp_path / f"s{suffix}", style="spss", lang="ko"))
    x, y = known.model.exog, known.model.endog
    for name, shown in [("wind", "wind"), ("district[T.east]", "district = east")]:
        b, error, t, p, low, high = known.summary2().tables[1].loc[name]
        column = known.model.exog_names.index(name)
        beta, vif = b * x[:, column].std() / y.std(), variance_inflation_factor(x, column)
        assert agree(rows_of(apa, shown, 7)[0], [b, error, beta, t, p, low, high])
        assert agree(rows_of(spss, shown, 7)[0], [b, error, beta, t, p, 1 / vif, vif])
    summary = [known.rsquared**0.5, known.rsquared, known.rsquared_adj, known.scale**0.5]
    assert agree(rows_of(spss, "1", 6)[0], [*summary, durbin_watson(known.resid), known.nobs])
    regression = [known.ess, known.df_model, known.mse_model, known.fvalue, known.f_pvalue]
    assert agree(spss.row("회귀"), regression)
    assert agree(rows_of(spss, "전체", 2)[-1], [known.centered_tss, known.nobs - 1])
    assert "p < .001" in apa.text
    assert "district = central" in apa.text
    assert all(term in spss.text for term in ("비표준화 계수", "표준오차", "유의확률", "공차"))


def test_the_page_needs_no_network_and_puts_findings_first(fit, tmp_path):
    page = lxml.html.parse(fit.report(tmp_path / "r.html"))
    order = ["Findings", "Data", "Model", "Checks", "Plots", "Appendix: notes for the analyst"]
    assert page.xpath("//h2/text()") == order
    sources = page.xpath("//@src | //@href")
    assert len(sources) == 5
    assert all(source.startswith("data:image/png") for source in sources)


def test_word_has_the_plots(fit, tmp_path):
    assert len(docx.Document(fit.report(tmp_path / "r.docx", style="apa")).inline_shapes) == 5


@pytest.mark.parametrize("suffix", READABLE)
def test_awkward_columns_and_levels_stay_text(suffix, tmp_path):
    random = np.random.default_rng(0)
    data = {name: random.normal(size=60) for name in ["y", *AWKWARD]}
    fit = bh.ols("y ~ .", pl.DataFrame({**data, "g": ["!", *AWKWARD] * 10}))
    contents = read(fit.report(tmp_path / f"r{suffix}"))
    for name in AWKWARD:
        assert rows_of(contents, name, 6)
        assert rows_of(contents, f"g[T.{name}]", 6)


@pytest.mark.parametrize("suffix", [".md", ".xlsx", ".docx"])
def test_models_stand_side_by_side(bikes, suffix, tmp_path):
    formulas = ["count ~ wind", "count ~ wind * rain", "count ~ rain * wind + ozone"]
    known = [smf.ols(formula, bikes.to_pandas()).fit() for formula in formulas]
    fits = [bh.ols(formula, bikes) for formula in formulas]
    contents = read(bh.report(fits, tmp_path / f"r{suffix}", stars=True))
    line = next(i for i, row in enumerate(contents.rows) if row[0] == "wind")
    assert agree(contents.rows[line][1:4], [model.params["wind"] for model in known])
    assert agree(contents.rows[line + 1][1:4], [model.bse["wind"] for model in known])
    assert agree(contents.row("wind:rain"), [known[1].params.iloc[3], known[2].params.iloc[3]])
    assert agree(contents.row("Observations"), [model.nobs for model in known])
    assert agree(contents.row("R-squared"), [model.rsquared for model in known])
    assert "fitted to different rows" in contents.text
    if suffix != ".xlsx":
        stars = [sum(model.pvalues["wind"] < p for p in (0.05, 0.01, 0.001)) for model in known]
        assert [cell.count("*") for cell in contents.rows[line][1:]] == stars
        assert contents.rows[line + 1][1].startswith("(")


def test_labels_and_digits(bikes, tmp_path):
    labels = {"wind": "rain", "rain": "비", "district": "Area", "east": "no"}
    fit = bh.ols("count ~ log(wind) + rain * C(district)", bikes)
    with pytest.raises(bh.BetahatError, match="'east'"):
        fit.report(tmp_path / "r.md", labels=labels)
    del labels["east"]
    contents = read(fit.report(tmp_path / "r.md", labels=labels, digits=1))
    assert rows_of(contents, "log(rain)", 6)
    assert len(contents.row("비:C(Area)[T.east]")[0].partition(".")[2]) == 1
    contents = read(fit.report(tmp_path / "r.md", labels=labels, style="apa"))
    assert rows_of(contents, "비 × (Area = east)", 7)


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
def test_a_loaded_model_reports_what_it_can(fit, known, style, tmp_path):
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    contents = read(loaded.report(tmp_path / "r.html", style=style))
    assert shows(contents.row("wind")[0], known.params["wind"])


@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
@pytest.mark.parametrize(
    "formula", ["count ~ 1", "count ~ 0 + wind", "I(2 * wind) ~ wind", "count ~ wind + I(2 * wind)"]
)
def test_degenerate_fits_are_reported_without_nan(bikes, formula, style, tmp_path):
    contents = read(bh.ols(formula, bikes).report(tmp_path / "r.md", style=style))
    assert not {"nan", "None"} & set(contents.text.split())
    assert "1,500" in contents.text


def test_the_closing_python_makes_the_same_report(bikes, folder):
    fits = [bh.ols("count ~ wind", bikes), bh.ols("count ~ wind", bikes, vcov="HC1")]
    path = bh.report(fits, "r.md", labels={"wind": 'a "b"'})
    first = path.read_text(encoding="utf-8")
    path.unlink()
    exec(first.split("```")[-2], {"bh": bh, "data": bikes})
    assert path.read_text(encoding="utf-8") == first


def test_python_code_fits_the_same_model(folder):
    fit, names = bh.ols("count ~ wind", "bikes.csv", na=["-9"], level=0.9), {}
    exec(python_code(fit.origin), names)
    assert names["fit"].to_dict() == fit.to_dict()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "r.rtf"], ".docx"),
        (["-o", "nowhere/r.html"], "nowhere"),
        (["-o", "r.md", "--style", "mla"], "apa"),
        (["-o", "r.md", "--digits", "-1"], "0 to 15"),
        (["-o", "r.md", "--label", "wind"], "NAME=LABEL"),
    ],
)
def test_a_bad_request_is_refused_before_the_data_is_read(folder, capsys, arguments, words):
    assert run("report", "absent.csv", FORMULA, *arguments) == 2
    assert words in capsys.readouterr().err


def test_a_report_never_replaces_its_data(folder, bikes):
    bikes.to_pandas().head(50).to_excel("data.xlsx", index=False)
    before = (folder / "data.xlsx").read_bytes()
    assert run("report", "data.xlsx", "count ~ wind", "-o", "./data.xlsx") == 2
    assert run("report", "*.xlsx", "count ~ wind", "-o", "data.xlsx") == 2
    with pytest.raises(bh.BetahatError, match="input"):
        bh.ols("count ~ wind", "data.xlsx").report(folder / "data.xlsx")
    assert (folder / "data.xlsx").read_bytes() == before


def test_what_is_not_a_result_or_an_option_is_refused(fit, tmp_path):
    for results in ([], "fit", [fit, None]):
        with pytest.raises(bh.BetahatError, match="list of results"):
            bh.report(results, tmp_path / "r.md")
    with pytest.raises(bh.BetahatError, match="language"):
        fit.report(tmp_path / "r.md", language="ko")


def test_the_demo_says_that_it_is_simulated(folder, capsys):
    assert run("demo") == 0
    assert "simulated" in capsys.readouterr().out
    text = read(folder / "betahat-demo.html").text
    assert "simulated" in text
    assert "betahat demo" in text
    assert run("demo", "--json", "-o", "r.md") == 0
    assert json.loads(capsys.readouterr().out)["notes"][0]["code"] == "simulated_data"


class Search(Result):
    """A result that ends in a fit, and prints its own table before the fit's summary."""

    def __init__(self, fit):
        chosen = bh.Note("selected", Text("narrative.selected"))
        self.fit = bh.Fit(replace(fit.model, notes=(chosen,)), fit.origin)
        self.origin = Origin("select", (FORMULA,), "bikes.csv", options={"keep": ["wind", "ozone"]})

    @property
    def notes(self):
        return self.fit.notes

    def content(self, lang="en"):
        return {}

    def document(self):
        steps = tables.Table(["step", "term"], [tables.Row(["add", "wind"], term="wind")])
        return tables.Document("Search", [steps, *self.fit.document().blocks])


@pytest.mark.parametrize("suffix", [".md", ".svg"])
@pytest.mark.parametrize("style", ["summary", "apa", "spss"])
def test_a_selected_fit_is_called_optimistic_in_every_style(fit, style, suffix, tmp_path):
    path = Search(fit).report(tmp_path / f"r{suffix}", style=style, labels={"wind": "Wind"})
    contents = read(path)
    assert contents.row("add") == ["Wind"]
    # Once among the coefficients, and in a full report also under VIF and ANOVA.
    assert sum(row[0] == "Wind" for row in contents.rows) == (3 if suffix == ".md" else 1)
    assert "p-values are too small" in contents.text
    assert "--keep wind --keep ozone" in contents.text


def test_a_result_without_a_fit_is_reported_as_it_prints(bikes, tmp_path):
    contents = read(bh.describe(bikes).report(tmp_path / "r.md", style="apa"))
    assert shows(contents.row("wind", index=1)[0], bikes["wind"].mean())
    assert 'bh.describe(data).report("r.md", style="apa")' in contents.text
