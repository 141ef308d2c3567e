import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

from betahat import plots
from betahat.errors import BetahatError
from betahat.plots import (
    Annotations,
    Axis,
    Band,
    Figure,
    Intervals,
    Line,
    Panel,
    Points,
    Rule,
)
from betahat.plots.ticks import ticks

# matplotlib 3.10.0 calls pyparsing by names that pyparsing has since deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore:.* deprecated - use")

AWKWARD = ["<script>", "$x^$", "_a", "50% & more_", "%{x}", "기온 ł"]
POSITIONS = np.arange(len(AWKWARD))


def every_mark(names=AWKWARD):
    cloud = [
        Band([0, 1, 2], [0, np.nan, 1], [1, np.nan, 2]),
        Points(POSITIONS, POSITIONS**2, rows=names, sizes=POSITIONS / 5),
        Rule(),
        Rule(x=1),
        Rule(y=1, slope=2),
        Annotations(POSITIONS, POSITIONS**2, names),
        *(Line([0, 5], [i, i], series=name) for i, name in enumerate(names)),
    ]
    bars = [
        Intervals(POSITIONS, POSITIONS, POSITIONS - 1, POSITIONS + 2),
    ]
    categories = Axis(names[0], "category", names)
    panels = [
        Panel(Axis(names[1]), Axis(names[5]), cloud, names[1]),
        Panel(categories, Axis(), bars),
        Panel(Axis(), categories, bars),
        Panel(Axis("day", "date"), Axis(kind="count"), [Line([19_000, 19_000.5], [1, 2])]),
    ]
    return Figure(panels, " ".join(names), names)


@pytest.mark.parametrize(
    ("form", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_awkward_text_draws_with_every_glyph(form, start, caplog):
    contents = plots.to_bytes(every_mark(), form, "ko")
    assert contents.startswith(start)
    assert b"<script" not in contents.replace(b"<!-- <script", b"")
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_drawing_keeps_its_font_and_changes_no_setting():
    before = dict(matplotlib.rcParams)
    drawing = plots.draw(every_mark())
    buffer = io.BytesIO()
    drawing.savefig(buffer, format="svg")
    assert b"NotoSansKR" in buffer.getvalue()
    assert [text.get_text() for text in drawing.axes[0].get_legend().get_texts()] == AWKWARD
    assert [text.get_text() for text in drawing.axes[2].get_yticklabels()] == AWKWARD
    assert drawing._repr_png_().startswith(b"\x89PNG")
    assert dict(matplotlib.rcParams) == before


def test_every_tick_has_the_font():
    contents = plots.to_bytes(every_mark(list("가나다라마바")), "svg")
    assert b"NotoSansKR" in contents
    assert b"DejaVu" not in contents


def test_threads_draw_the_same_picture():
    with ThreadPoolExecutor(3) as pool:
        pictures = set(pool.map(lambda _: plots.to_bytes(every_mark(), "png", dpi=60), range(3)))
    assert len(pictures) == 1


def test_long_names_stay_on_the_page_and_panels_apart():
    drawing = plots.draw(every_mark([f"{'아주 긴 이름 long name ' * 9}{i}" for i in range(6)]))
    boxes = [axes.get_tightbbox() for axes in drawing.axes]
    for i, box in enumerate(boxes):
        assert drawing.bbox.contains(*box.min)
        assert drawing.bbox.contains(*box.max)
        assert box.count_overlaps(boxes[:i]) == 0


def test_plotly_specs_are_strict_json_with_users_text_escaped():
    spec = plots.to_plotly(every_mark(), "ko")
    drawn = json.dumps([(p["data"], p["layout"]) for p in spec["panels"]], allow_nan=False)
    assert "<script" not in drawn
    assert "$" not in drawn
    points = spec["panels"][0]["data"][1]
    assert points["text"][:2] == ["&lt;script&gt;", "&#36;x^&#36;"]
    assert points["text"][4] == "&#37;{x}"
    assert points["hovertemplate"].startswith("%{text}행")
    assert_allclose(points["y"], POSITIONS**2)
    assert spec["panels"][2]["data"][0]["error_x"]["array"] == [2] * 6
    assert spec["panels"][3]["data"][0]["x"] == ["2022-01-08T00:00:00", "2022-01-08T12:00:00"]


@pytest.mark.parametrize(
    ("kind", "limits", "labels"),
    [
        ("number", (-1.1, 2.1), ["−1", "0", "1", "2"]),
        ("number", (0.09, 0.41), ["0.1", "0.2", "0.3", "0.4"]),
        ("number", (1.7e9 - 1, 1.7e9 + 25), ["1,700,000,000", "1,700,000,010", "1,700,000,020"]),
        ("number", (-1e-10, 3.1e-9), ["0", "1e−9", "2e−9", "3e−9"]),
        ("number", (1999, 2011), ["2000", "2005", "2010"]),
        ("count", (0.9, 2.1), ["1", "2"]),
        ("date", (18_990, 19_200), ["2022-01", "2022-04", "2022-07"]),
    ],
)
def test_ticks_are_round_and_tell_values_apart(kind, limits, labels):
    assert ticks(Axis(kind=kind), limits, "en", 120, 8, upright=True, room=90).labels == labels


def test_a_picture_never_replaces_its_data_and_needs_a_known_suffix(tmp_path):
    data = tmp_path / "data.png"
    data.write_text("rows")
    with pytest.raises(BetahatError, match="input"):
        plots.save(every_mark(), data, inputs=[data])
    with pytest.raises(BetahatError, match=r"\.png, \.svg, \.pdf"):
        plots.save(every_mark(), tmp_path / "plot.gif")
    assert data.read_text() == "rows"


def test_describing_needs_no_matplotlib_and_drawing_no_pyplot():
    script = """
import sys
from betahat import plots
figure = plots.Figure([plots.Panel(plots.Axis(), plots.Axis(), [])])
plots.to_plotly(figure)
assert not {"matplotlib", "plotly"} & set(sys.modules)
plots.to_bytes(figure, "png")
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_name_stands_clear_of_a_wide_dot():
    x = np.array([0.0, 5, 10])
    marks = [Points(x, x, sizes=np.array([0.0, 1, 0])), Annotations([5.0], [5.0], ["wide"])]
    drawing = plots.draw(Figure([Panel(Axis(), Axis(), marks)]), "en")
    axes = drawing.axes[0]
    radius = np.sqrt(axes.collections[0].get_sizes().max()) / 2 * drawing.dpi / 72
    assert axes.texts[0].get_window_extent().x0 > axes.transData.transform((5, 5))[0] + radius
