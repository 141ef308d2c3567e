"""Every interface follows from the declared options and commands, and every report runs again."""

import inspect
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import betahat as bh
from betahat.commands import COMMANDS, PlotOptions
from betahat.messages import LANGUAGES
from betahat.options import options_of
from betahat.results.figures.kinds import KINDS
from betahat.results.origin import Origin
from betahat.results.reproduce import command_line, for_shells
from betahat.web.schemas import request_of

FORMULA = "count ~ wind * district + rain"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bh.demo_data().head(300).write_csv("bikes.csv")


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_every_option_is_a_flag_a_field_and_a_keyword(command, cli):
    options = command.options()
    for language in LANGUAGES:
        status, page, _ = cli(command.name, "--lang", language, "--help")
        assert status == 0
        assert [name for name, each in options.items() if f" {each.flag} " not in page] == []
        assert ("사용법" in page) == (language == "ko")
    if command.has_route:
        fields = request_of(command).model_fields
        assert {name: name in fields for name in options} == {k: v.http for k, v in options.items()}
        assert not {"data", "scheduler", "engine", "output", "save", "report"} & {*fields}
    if command.is_method:
        method = getattr(bh.Fit, command.python_name)
        assert {*command.own_options()} <= {*inspect.signature(method).parameters}
    elif command.name not in ("demo", "serve", "predict", "report"):
        function = getattr(bh, command.python_name)
        for name in options.keys() - {"by"}:
            assert name in inspect.signature(function).parameters
            assert f"\n{name}: " in function.__doc__


def test_every_plot_is_a_choice():
    assert set(options_of(PlotOptions)["kind"].choices) == {
        *KINDS,
        "roc",
        "calibration",
        "groups",
        "event",
        "path",
        "error",
    }


def test_an_option_given_at_its_default_overrules_that_of_the_fits():
    formulas = ["count ~ wind", "count ~ wind + ozone"]
    fits = [bh.ols(f, "bikes.csv", vcov="HC3", missing="impute") for f in formulas]
    overruled = bh.compare(fits, vcov="classical", missing="drop").to_dict()
    assert overruled["models"] == bh.compare(formulas, "bikes.csv").to_dict()["models"]
    assert overruled["models"] != bh.compare(fits).to_dict()["models"]


def made_again(cli):
    """Run the lines that end the report r.md, and give them if they wrote the same report."""
    first = Path("r.md").read_text(encoding="utf-8")
    Path("r.md").unlink()
    code = first.split("```")[-2].strip()
    if code.startswith("betahat"):
        assert cli(*shlex.split(code)[1:])[0] == 0
    else:
        exec(code, {"new_data": bh.demo_data().tail(5)})
    assert Path("r.md").read_text(encoding="utf-8") == first
    return code


@pytest.mark.parametrize(
    "line",
    [
        "fit --vcov hc3 --na=-99 --standardize --style apa --label 'wind=Wind (m/s)' --stars",
        "fit --by holiday --where 'hour >= 6 and hour != 9' --lang ko --digits 2",
        "vif --level 0.9",
        "test 'wind = 0' 'rain = 0'",
        "anova --type 3",
        "effect-sizes",
        "means district --at wind=1,2",
        "slopes wind --by district",
        "validate --folds loo",
        "compare 'count ~ wind' --folds 3 --seed 1",
        "select --method backward --keep rain --folds 3",
    ],
)
def test_a_report_s_command_makes_it_again(line, cli):
    name, *rest = shlex.split(line)
    status, _, error = cli(name, "bikes.csv", FORMULA, *rest, "--report", "r.md")
    assert status == 0, error
    assert made_again(cli).startswith("betahat")


def test_a_filter_s_double_quotes_become_single_ones(cli):
    fit = bh.ols(FORMULA, "bikes.csv", where='district != "east"')
    line = command_line(fit.origin)
    assert line.endswith("""--where "district != 'east'\"""")
    again = json.loads(cli(*shlex.split(line)[1:], "--json")[1])
    assert again["coefficients"] == fit.to_dict()["coefficients"]


@pytest.mark.parametrize("text", ["`wind`", 'I(district == "east")', "I(hour % 2)"])
def test_what_shells_read_differently_is_given_as_python(text, cli):
    assert cli("report", "bikes.csv", "count ~ rain", f"count ~ {text}", "-o", "r.md")[0] == 0
    assert made_again(cli).startswith("import betahat")


@pytest.mark.parametrize(
    "make",
    [
        lambda fit: fit.forecast("bikes.csv", "confidence", 0.8, na="-9"),
        lambda fit: fit.forecast(bh.demo_data().tail(5)),
        lambda fit: bh.ols_by("count ~ wind", "bikes.csv", "district").fit("east"),
        lambda fit: bh.ols_by("count ~ wind", "bikes.csv", "district").fit("east").anova(),
        lambda fit: bh.compare(["count ~ wind", "count ~ ozone"], "bikes.csv").fits[0],
        lambda fit: bh.compare(["count ~ wind", "count ~ ozone"], "bikes.csv").fits[0].anova(),
        lambda fit: bh.select(FORMULA, "bikes.csv", holdout=0.3).fit.effect_sizes(),
        lambda fit: bh.describe("bikes.csv"),
    ],
)
def test_a_result_of_the_library_is_made_again(make, cli):
    make(bh.ols(FORMULA, "bikes.csv", vcov="HC1")).report("r.md")
    made_again(cli)


@pytest.mark.parametrize("where", [None, "hour >= 6"])
@pytest.mark.parametrize(
    ("by", "group"), [("district", "east"), (["hour", "district"], (8, "east"))]
)
def test_a_group_s_fit_is_loaded_with_the_data_of_all_groups(by, group, where, cli):
    bh.demo_data().write_csv("bikes.csv")
    fit = bh.ols_by("count ~ wind + ozone", "bikes.csv", by, where=where).fit(group)
    fit.save("model.json")
    loaded = bh.load("model.json", "bikes.csv")
    rows = bh.demo_data()[[row - 1 for row in loaded.influence()["row"]]]
    assert set(rows["district"]) == {"east"}
    assert_allclose(loaded.influence()["leverage"], fit.influence()["leverage"], rtol=1e-10)
    loaded.anova().report("r.md")
    assert "ols_by" in made_again(cli)


def test_help_loads_no_numerical_library():
    script = "import atexit, sys, betahat.cli; atexit.register(lambda: print(*sys.modules))"
    words = [sys.executable, "-c", f"{script}; betahat.cli.main()", "fit", "--help"]
    printed = subprocess.run(words, capture_output=True, check=True).stdout.decode().split()
    assert {"numpy", "polars"} & {*printed} == set()


@pytest.mark.skipif(not shutil.which("sh"), reason="no POSIX shell")
def test_a_shell_reads_the_command_as_it_was_meant():
    formula = "y ~ Q('a & b') + I(x * 2) + I(x != 1)"
    line = command_line(Origin("fit", (formula,), "-a; b*.csv", options={"separator": ";"}))
    script = f"betahat() {{ printf '%s\\n' \"$@\"; }}; {line}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout.splitlines()
    assert words == ["fit", "./-a; b*.csv", formula, "--separator", ";"]


def test_names_in_backticks_get_a_command_for_every_shell(cli):
    bh.demo_data().rename({"wind": "wind speed"}).write_csv("spaced.csv")
    formula = 'count ~ `wind speed` + C(district, ref="north")'
    fit = bh.fit(formula, "spaced.csv", where="`wind speed` > 1")
    line = command_line(replace(fit.origin, formulas=(for_shells(formula),)))
    assert "`" not in line
    again = json.loads(cli(*shlex.split(line)[1:], "--json")[1])
    assert [c["estimate"] for c in again["coefficients"]] == list(fit.coefficients["estimate"])


@pytest.mark.parametrize("width", range(70, 101, 3))
def test_korean_help_loses_no_letter_at_any_width(width, monkeypatch, cli):
    monkeypatch.setenv("COLUMNS", str(width))
    page = "".join(cli("fit", "--lang", "ko", "--help")[1].split())
    helps = ["".join(each.help("ko").split()) for each in COMMANDS["fit"].options().values()]
    assert [words for words in helps if words not in page] == []


def test_korean_reaches_a_file_under_a_western_code_page():
    script = (
        "import sys, betahat.cli; sys.stdout.reconfigure(encoding='cp1252'); betahat.cli.main()"
    )
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONIOENCODING"}
    words = [sys.executable, "-c", script, "--lang", "ko", "--help"]
    assert "사용법" in subprocess.run(words, capture_output=True, env=environment).stdout.decode()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_a_full_disk_under_standard_output_gets_a_message():
    with open("/dev/full", "w") as full:
        words = [sys.executable, "-m", "betahat", "--help"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "standard output" in done.stderr


def test_an_equation_may_begin_with_a_minus_and_a_language_be_in_capitals(cli, tmp_path):
    bh.demo_data().write_csv(path := tmp_path / "demo.csv")
    start = ["test", path, "count ~ wind"]
    status, printed, _ = cli(*start, "-wind = 2", "--lang=KO")
    assert (status, printed) == cli(*start, "--lang", "ko", "--", "-wind = 2")[:2]
    assert "회귀분석" in printed
