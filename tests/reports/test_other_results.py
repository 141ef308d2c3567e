"""Reports of searches, comparisons and validations, and of the fits that they hold."""

import re
import shlex
from shutil import copyfile

import pytest
from sklearn.linear_model import LinearRegression

import betahat as bh

MODELS = ["count ~ temperature", "count ~ temperature + ozone"]
CANDIDATES = "count ~ temperature + ozone + district"


def compared():
    return bh.compare(MODELS, "bikes.csv", folds=3)


def searched():
    return bh.select(CANDIDATES, "bikes.csv", criterion="bic", holdout=0.3)


def reloaded(fit):
    return bh.load(fit.save("model.json"), "bikes.csv")


def from_two_files():
    copyfile("bikes.csv", "more.csv")
    return bh.ols(MODELS[0], ["bikes.csv", "more.csv"])


RESULTS = {
    "list of files": from_two_files,
    "comparison": compared,
    "fit of a comparison": lambda: compared().fits[0],
    "fits of a comparison": lambda: compared().fits,
    "anova of a compared fit": lambda: compared().fits[0].anova(),
    "loaded fit of a comparison": lambda: reloaded(compared().fits[0]),
    "search": searched,
    "fit of a search": lambda: searched().fit,
    "check of a selected fit": lambda: searched().fit.check(),
    "loaded fit of a search": lambda: reloaded(searched().fit),
    "selected beside plain": lambda: [searched().fit, bh.ols(CANDIDATES, "bikes.csv")],
    "validation": lambda: bh.validate(CANDIDATES, "bikes.csv", holdout=0.2, repeats=3, seed=4),
    "suggestions": lambda: bh.suggest(MODELS[0], "bikes.csv", where="hour > 5"),
}


def written(result, **options):
    return bh.report(result, "report.md", **options).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", RESULTS)
def test_the_closing_command_makes_the_same_report(name, folder, cli):
    text = written(RESULTS[name](), style="apa", lang="ko", labels={"count": "대여 수"})
    (folder / "report.md").unlink()
    code = re.findall(r"^```\n(.*?)\n```", text, re.DOTALL | re.MULTILINE)[-1]
    if code.startswith("betahat "):
        assert cli(*shlex.split(code)[1:])[0] == 0
    else:
        exec(code, {"bh": bh})
    assert (folder / "report.md").read_text(encoding="utf-8") == text


def test_a_search_is_reported_after_its_findings(folder):
    text = written(searched(), labels={"count": "rentals"})
    assert re.findall("^#+ (.*)", text, re.MULTILINE)[:5] == [
        "Selection of terms for rentals",
        "Findings",
        "Data",
        "Selection of terms",
        "Model",
    ]


def test_a_comparison_tells_each_model_in_words(folder):
    assert written(compared()).count("was fitted to 1,342 rows") == 2


@pytest.mark.parametrize("make", [compared, searched])
def test_a_misspelled_label_is_refused(make, folder):
    with pytest.raises(bh.BetahatError, match="temperature"):
        written(make(), labels={"temprature": "Heat"})


@pytest.mark.parametrize("style", ["apa", "spss"])
def test_the_tables_of_a_paper_have_no_formula_language(style, folder, bikes):
    data = bikes.rename({"wind": "wind speed"})
    search = bh.select("count ~ C(hour) + log(`wind speed`) + holiday*district", data)
    text = written(search, style=style)
    tables = text[text.index("Path of the search") :]
    names = " ".join(re.findall(r"^\|[^|]*\|[^|]*\|[^|]*\|", tables, re.MULTILINE))
    assert "log(wind speed)" in names
    assert "holiday × district" in names
    assert re.findall(r"`|C\(|holiday:", names) == []


def test_the_report_of_a_scikit_learn_model_closes_with_its_call(folder, bikes):
    X, y, weights = bikes.select("hour", "wind"), bikes["count"], bikes["humidity"]
    model = LinearRegression().fit(X, y, sample_weight=weights)
    text = written(bh.from_sklearn(model, X, y, sample_weight=weights, vcov="HC1"))
    (folder / "report.md").unlink()
    exec(
        text.split("```")[-2], {"bh": bh, "model": model, "X": X, "y": y, "sample_weight": weights}
    )
    assert (folder / "report.md").read_text(encoding="utf-8") == text
