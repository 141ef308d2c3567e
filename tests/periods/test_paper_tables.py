"""Tables for papers: rows for effects and clusters, keep and drop, star levels, a bare tabular."""

import pytest

import betahat as bh
from betahat.errors import OptionError


@pytest.fixture
def written(panel, tmp_path):
    fits = [
        bh.fit("y ~ x + w + C(year)", panel),
        bh.fit("y ~ x + w | firm + year", panel, cluster=["firm", "year"]),
    ]

    def lines(name="table.tex", results=fits, **options):
        text = bh.report(results, tmp_path / name, **options).read_text(encoding="utf-8")
        return text.splitlines()

    lines.fits = fits
    return lines


def first_cells(lines):
    return [line.removeprefix(r"\midrule ").split(" & ")[0] for line in lines if " & " in line]


def test_a_bare_tabular_with_effects_clusters_and_within_r_squared(written):
    lines = [line for line in written(bare=True) if not line.startswith("%")]
    assert (lines[0], lines[-1]) == (r"\begin{tabular}{lrr}", r"\end{tabular}")
    assert r"\midrule Fixed effects: firm &  & Yes \\" in lines
    assert r"Clustered by &  & firm, year \\" in lines
    names = first_cells(lines)
    assert names[names.index("Adjusted R-squared") + 1].startswith("Within")
    with pytest.raises(OptionError, match=r"must end in \.tex"):
        written("table.html", bare=True)


@pytest.mark.parametrize(
    "chosen", [{"keep": ["x", "w"]}, {"drop": ["year", "Intercept"]}, {"drop": ["C(*", "Int*"]}]
)
def test_keep_and_drop(written, chosen):
    lines = written(bare=True, **chosen)
    assert first_cells(lines)[2:7] == ["x", "", "w", "", "Fixed effects: firm"]
    assert "% Estimated but not shown: Intercept, C(year)." in lines


def test_keep_in_a_single_fit_and_of_an_unknown_name(written):
    assert first_cells(written(results=written.fits[0], bare=True, keep="w"))[-2:] == ["Term", "w"]
    with pytest.raises(OptionError, match="zz"):
        written(keep="zz")


def test_star_levels(written):
    p = written.fits[0].coefficients["p_value"][2]

    def stars(*levels):
        lines = written(bare=True, star_levels=levels)
        row = next(line for line in lines if line.startswith("w &"))
        return row.split(" & ")[1].split(r"\hphantom")[0].count("*")

    assert [stars(p * 0.9), stars(p * 0.9, p * 1.01), stars(p * 1.01, p * 1.02)] == [0, 1, 2]
    assert r"\* *p* < 0.1, \*\* *p* < 0.05" in written("table.md", star_levels=[0.05, 0.1])
    with pytest.raises(OptionError, match="star_levels"):
        written(star_levels=[10, 5, 1])
