"""The manual's examples run, and the manual leaves out no command or note code."""

import ast
import re
import shlex
from pathlib import Path

import pytest

import betahat as bh
from betahat.commands import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    bh.demo_data().write_csv("bikes.csv")
    names = {}
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("betahat ") and not line.startswith("betahat serve"):
                status, _, error = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, f"{line}\n{error}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_command_has_an_example_and_a_help_page(cli):
    assert [name for name in COMMANDS if f"betahat {name}" not in MANUAL] == []
    assert [name for name in COMMANDS if cli(name, "--help")[0]] == []


def test_every_note_code_is_documented():
    codes = {
        call.args[0].value
        for file in (ROOT / "src").rglob("*.py")
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call)
        and getattr(call.func, "id", None) == "Note"
        and isinstance(call.args[0], ast.Constant)
    }
    assert len(codes) > 20
    assert sorted(code for code in codes if f"`{code}`" not in MANUAL) == []


def test_the_readme_shows_the_summary_that_its_code_prints():
    readme = PAGES[0].read_text(encoding="utf-8")
    formula = re.search(r'bh\.ols\("(.*?)"', readme)[1]
    assert bh.ols(formula, bh.demo_data()).summary(width=80) in readme
