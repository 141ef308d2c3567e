"""The worked example states what its code finds."""

import re
from pathlib import Path

import betahat as bh

PAGE = Path(__file__).parents[2] / "docs" / "example.md"


def test_the_example_states_the_numbers_of_its_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bh.demo_data().write_csv("bikes.csv")
    text, made = PAGE.read_text(encoding="utf-8"), {}
    for code in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(re.sub(r"final\.report.*", "", code), made)
    fit, held_out = made["fit"].to_dict()["statistics"], made["validation"].to_dict()
    best = bh.suggest(made["first"], "bikes.csv").to_dict()["suggestions"][0]
    evening = made["final"].predict(made["evening"]).row(0, named=True)
    stated = [
        f"{fit['r_squared']:.0%} of the variance in the {fit['nobs']:,}",
        f"from {best['rmse_before']:.1f} to {best['rmse_after']:.1f}",
        f"{held_out['rmse']:.1f}, against {held_out['baseline']['rmse']:.1f}",
        f"error is {made['improved'].cross_validation['rmse']:.1f}",
        f"keeps {made['lasso'].statistics.nonzero} of the {len(made['lasso'].coefficients) - 1}",
        f"cover {held_out['coverage']:.1%}",
        "{prediction:.0f} rentals, with a 95% interval of {lower:.0f} to {upper:.0f}".format(
            **evening
        ),
    ]
    assert [words for words in stated if words not in text] == []
    assert "ozone" not in made["chosen"]
