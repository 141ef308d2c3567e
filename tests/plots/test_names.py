"""Names in pictures and reports: they can be read, and break no file."""

import zipfile
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import betahat as bh
from betahat import plots, tables

RANDOM = np.random.default_rng(0)
DATA = {
    "y\x01": RANDOM.normal(size=60),
    "x\x1b": RANDOM.normal(size=60),
    "g": ["a\x00b", "c\x0bd\x08", "e\ufffef"] * 20,
}


@pytest.fixture(scope="module")
def fit():
    return bh.ols("`y\x01` ~ `x\x1b` * g", DATA)


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("kind", ["coefficients", "effects", "partial", "ccpr"])
def test_a_control_character_is_spelled_out_in_a_plot(fit, kind):
    picture = plots.to_bytes(fit.figure(kind), "svg")
    ElementTree.fromstring(picture)
    assert b"\\x1b" in picture


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize("suffix", sorted(set(tables.SUFFIXES) - {".htm"}))
def test_a_control_character_breaks_no_report(fit, suffix, tmp_path):
    path = fit.report(tmp_path / f"report{suffix}")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".xml"):
                    ElementTree.fromstring(archive.read(name))
    elif suffix not in (".png", ".pdf"):
        assert not set(path.read_text(encoding="utf-8")) & set("\x00\x01\x08\x0b\x1b\ufffe")


@pytest.mark.parametrize("width", [230, 400, 1000])
def test_names_of_neighbouring_dots_do_not_overprint_on_the_page(width):
    x, y = np.array([0, 5, 5.02, 5.05, 5.6, 10]), np.array([0, 5, 5.02, 5, 5.1, 10])
    marks = [
        plots.Points(x, y),
        plots.Annotations(x[1:5], y[1:5], ["1201", "1202", "1203", "1204"]),
    ]
    figure = plots.Figure([plots.Panel(plots.Axis(), plots.Axis(), marks)])
    names = plots.to_plotly(figure)["panels"][0]["layout"]["annotations"]
    corners = [(n["x"] / 11 * width + n["xshift"], n["y"] / 11 * 250 + n["yshift"]) for n in names]
    assert len(corners) >= 3
    assert all(
        abs(a[0] - b[0]) >= 25 or abs(a[1] - b[1]) >= 10 for a, b in combinations(corners, 2)
    )


def test_a_dot_and_a_line_of_influence_carry_the_row_s_number_in_the_data():
    data = {"y": [None, *DATA["y\x01"][1:]], "x": DATA["x\x1b"], "g": ["a", "b"] * 30}
    fit = bh.ols_by("y ~ x", data, by="g").fit("a")
    expected = list(range(3, 61, 2))
    assert fit.influence()["row"].to_list() == expected
    for kind in ("residuals", "influence", "partial", "ccpr"):
        for panel in plots.to_plotly(fit.figure(kind))["panels"]:
            (dots,) = [trace for trace in panel["data"] if trace["mode"] == "markers"]
            assert sorted(dots["customdata"]) == expected
