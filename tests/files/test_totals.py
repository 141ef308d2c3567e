"""Rows that sum up a table, and rows that only look as if they did."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from files.tables import clean_panel, clean_text, with_totals

import betahat as bh
from betahat.data.files.opening import open_file
from betahat.data.table import totals

X = [3, 8, 5, 9, 2, 7, 4, 6, 11, 1, 10, 12]
Y = [1200, 950, 1430, 800, 2100, 1750, 990, 1310, 1020, 1880, 760, 1640]
SUMS = f"{sum(X)},{sum(Y)}\n"


def body(times=1):
    return "".join(
        f"r{i},{x},{y}\n" for i, (x, y) in enumerate(zip(X * times, Y * times, strict=True))
    )


@pytest.mark.parametrize("label", ["전국", "소계", "서울시 합계", "합계 Total", "Total Result"])
@pytest.mark.parametrize("first", [True, False])
def test_a_label_is_enough(read, write, label, first):
    row = f"{label},6.5,1319\n"
    found = read(write("g,x,y\n" + (row + body() if first else body() + row)))
    assert (found.cells["x"], list(found.notes)) == (X, ["totals_row"])


@pytest.mark.parametrize("label", ["서울특별시", "All", ""])
@pytest.mark.parametrize("first", [True, False])
def test_sums_are_enough(read, write, label, first):
    row = f"{label},{SUMS}"
    found = read(write("g,x,y\n" + (row + body() if first else body() + row)))
    assert (found.cells["y"], list(found.notes)) == (Y, ["totals_row"])


def test_sums_are_found_in_any_spelling(read, write):
    rows = "".join(f"r{x};{x},5;{y:_} €\n".replace("_", ".") for x, y in zip(X, Y, strict=True))
    assert len(read(write(f"g;x;y\n{rows}Land;84,0;15.830 €\n")).cells["x"]) == len(X)


@pytest.mark.parametrize(("error", "left_out"), [(0, 1), (700, 0)])
def test_a_huge_row_is_a_total_only_if_it_adds_up(read, write, error, left_out):
    found = read(write(f"g,x,y\n{body(30)}Seoul,{30 * sum(X) + error},{30 * sum(Y) + error}\n"))
    assert len(found.cells["x"]) == 361 - left_out


@pytest.mark.parametrize(
    "end",
    [
        "평균,6.5,1319\n",
        "Mean,6.5,1319\nSD,3.6,440\n",
        f"합계,{SUMS}평균,6.5,1319\n표준편차,3.6,440\n최대값,12,2100\n",
        f"합계,{SUMS}통계청 인구총조사,,\n",
        f"합계,{SUMS}\n자료: 통계청\n주1) 잠정치\n2) 추정치\n",
    ],
)
def test_statistics_and_remarks_below_the_table(read, write, end):
    found = read(write("g,x,y\n" + body() + end))
    assert found.cells["x"] == X
    assert "totals_row" in found.notes


@pytest.mark.parametrize(
    "last", ["All,4,900", "Max,4,900", "Average,6,1300", "월계,4,900", "z,78,1", "San Jose,,"]
)
def test_an_observation_stays(read, write, last):
    found = read(write(f"g,x,y\n{body()}{last}\n"))
    assert (len(found.cells["x"]), found.notes) == (13, {})


def test_a_series_of_dilutions_keeps_its_ends(read, write):
    rows = [f"{2**i},{3 * 2**i}\n" for i in range(14)]
    for order in (rows, rows[::-1]):
        assert len(read(write("x,y\n" + "".join(order))).cells["x"]) == 14


def nested(sizes, above, seed=0):
    figures, is_total = with_totals(np.random.default_rng(seed), sizes, 2, above, high=9000)
    frame = pl.DataFrame(figures, ["x", "y"]).cast(pl.Int64)
    frame.insert_column(0, pl.Series("place", [f"p{row}" for row in range(len(frame))]))
    return frame, frame.filter(~np.array(is_total))


@pytest.mark.parametrize("above", [True, False])
@pytest.mark.parametrize("sizes", [[150], [3, 8], [40, 2], [4, 3, 5], [2, 3, 2, 4], [4, 40, 40, 3]])
def test_totals_at_every_level_need_no_label(read, write, sizes, above):
    frame, rows = nested(sizes, above)
    found = read(write(frame.write_csv()))
    assert found.cells == rows.to_dict(as_series=False)
    assert found.notes["totals_row"].startswith(f"{len(frame) - len(rows):,} row")
    assert len(read(write(frame.write_csv()), totals="keep").cells["x"]) == len(frame)


SAVE = {
    "xlsx": lambda frame, path: frame.write_excel(path),
    "parquet": lambda frame, path: frame.write_parquet(path),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "txt": lambda frame, path: path.write_bytes(frame.write_csv().encode("utf-16")),
    "csv": lambda frame, path: frame.write_csv(path),
}


@pytest.mark.parametrize("above", [True, False])
@pytest.mark.parametrize("suffix", SAVE)
def test_groups_longer_than_what_is_held(large, read, tmp_path, monkeypatch, suffix, above):
    monkeypatch.setattr(totals, "_HELD_ROWS", 2400)
    frame, rows = nested([2, 2, 1500], above)
    SAVE[suffix](frame, path := tmp_path / f"data.{suffix}")
    found = read(path, ["y"])
    assert found.cells["y"] == rows["y"].to_list()
    assert sum(map(len, found.source.originals())) == len(rows)
    assert all(p.size in (None, sum(b.size for b in p.blocks())) for p in found.parts)


def test_rounded_sums_beside_rates_and_a_group_of_one(read, write):
    rng, lines, kept = np.random.default_rng(3), ["place,area,people,density"], []
    for group, size in enumerate([6, 1, 9, 4]):
        area, people = rng.uniform(20, 900, size), rng.integers(5000, 400_000, size)
        parts = [(area.sum(), people.sum()), *zip(area, people, strict=True)]
        lines += [f"p{group}{i},{a:.1f},{p},{p / a:.1f}" for i, (a, p) in enumerate(parts)]
        kept += people.tolist()
    assert read(write("\n".join(lines))).cells["people"] == kept


def test_labelled_sums_and_means_of_signed_figures(read, write):
    figures = np.random.default_rng(0).normal(size=(3, 7, 2)).round(3)
    for word, summary in (("Total", np.sum), ("Average", np.mean)):
        lines = ["g,x,y"]
        for name, rows in zip("abc", figures, strict=True):
            lines += [f"{name},{x},{y}" for x, y in rows]
            lines.append("{} {},{:.3f},{:.3f}".format(name, word, *summary(rows, 0)))
        assert read(write("\n".join(lines))).cells["x"] == figures[..., 0].ravel().tolist()


@pytest.mark.parametrize("whole", ["전국", "Korea"])
def test_a_country_beside_its_regions_in_each_year(read, write, whole):
    figures = np.random.default_rng(0).integers(1000, 90_000, (5, 3, 2))
    lines = [
        f"{place},{2020 + year},{x},{y}"
        for place, years in zip([whole, *"abcde"], [figures.sum(0), *figures], strict=True)
        for year, (x, y) in enumerate(years)
    ]
    assert whole not in read(write("g,year,x,y\n" + "\n".join(lines))).cells["g"]


def test_the_centre_point_of_an_experiment_stays(read, write):
    runs = "".join(f"{t},{p},{t + p}\n" for t in (151.3, 189.9) for p in (12.47, 31.93)) * 2
    assert len(read(write(f"heat,pressure,y\n{runs}170.6,22.2,192.8\n")).cells["y"]) == 9


def test_a_last_respondent_who_always_takes_the_middle_stays(read, write):
    answers = np.vstack([np.random.default_rng(0).integers(1, 8, (250, 20)), [4] * 20])
    assert len(read(write(pl.DataFrame(answers).write_csv())).cells["column_0"]) == 251


def test_single_rows_are_kept_or_skipped_by_number(read, write):
    path = write(f"g,x,y\n{body()}Total,{SUMS}")
    assert read(path, keep_rows=14).cells["x"] == [*X, sum(X)]
    assert read(path, skip_rows=["2-3", 13]).cells["x"] == X[2:-1]


def test_clean_tables_keep_every_row(write):
    for seed in range(150):
        text, rows = clean_text(seed, [5, 8, 20, 200, 3000][seed % 5])
        parts = open_file(write(text)).parts([])
        assert sum(block.size for part in parts for block in part.blocks()) == rows, seed


def test_clean_panels_keep_every_row(write):
    for seed in range(60):
        text, rows = clean_panel(seed, [4, 17, 50][seed % 3], [2, 5, 12, 30][seed % 4])
        parts = open_file(write(text)).parts([])
        assert sum(block.size for part in parts for block in part.blocks()) == rows, seed


def test_totals_in_memory_are_kept_and_named():
    table = pd.DataFrame({"x": X, "y": Y})
    table.loc["All"] = table.sum()
    fit = bh.ols("y ~ x", table)
    assert fit.statistics.nobs == 13
    assert "All" in next(str(note) for note in fit.notes if note.code == "totals_among_rows")
    with pytest.raises(bh.BetahatError, match=r"skip.rows"):
        bh.ols("y ~ x", table, skip_rows=13)


def test_every_new_row_gets_a_prediction(write):
    fit = bh.ols("y ~ x", write("g,x,y\n" + body()))
    new = write(f"g,x,y\n{body()}Sum,{SUMS}", "new.csv")
    assert len(fit.predict(new)) == 13


def test_a_skipped_row_does_not_hide_its_total(read, write):
    frame, rows = nested([3, 8], above=False)
    assert read(write(frame.write_csv()), skip_rows=2).cells["x"] == rows["x"].to_list()[1:]


def test_a_total_that_is_out_of_date_goes_with_its_like(read, write):
    frame, rows = nested([3, 8], above=False)
    for total in (8, 17, 26):
        frame[total, "place"] = f"Region {total} Total"
    edited = frame.head(27).filter(pl.col("place") != "p9")
    assert read(write(edited.write_csv())).cells["place"] == [p for p in rows["place"] if p != "p9"]


def test_a_ratio_adds_nothing_to_the_count_behind_it(read, write):
    counts = [*range(300, 330), 25, 57, 82, *range(400, 430)]
    assert (
        len(read(write("n,share\n" + "".join(f"{n},{n / 3171}\n" for n in counts))).cells["n"])
        == 63
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_series_like_fibonacci_s_with_repeats_keeps_its_rows(read, write, seed):
    steps = np.sort(np.random.default_rng(seed).integers(0, 25, 25))
    rows = [f"{round(1.618034**n)},{round(125 * 1.618034**n)}\n" for n in steps]
    assert len(read(write("x,y\n" + "".join(rows))).cells["x"]) == 25


def test_a_series_like_fibonacci_s_among_tiny_figures_keeps_its_rows(read, write):
    text, rows = clean_text(404414, 1000)
    assert len(read(write(text)).cells["x0"]) == rows


def births(months=60):
    """Small counts for places, of which some are cities that sum up the districts below them."""
    rng, places = np.random.default_rng(5), {}
    for place in range(30):
        counts = rng.poisson(rng.uniform(5, 90, (3, 1)), (3, months))
        places[f"p{place}"] = counts.sum(0)
        if place % 4 == 0:
            # The first city's districts are abolished halfway.
            counts[:, months // 2 :] *= place > 0
            places |= {f"p{place}d{d}": counts[d] for d in range(3)}
    rows = [(p, 2001 + m, n) for p, counts in places.items() for m, n in enumerate(counts.tolist())]
    frame = pl.DataFrame(rows, ["place", "year", "n"], orient="row")
    is_city = pl.col("place").is_in([f"p{place}" for place in range(0, 30, 4)])
    return frame, ~is_city | ((pl.col("place") == "p0") & (pl.col("year") > 2000 + months // 2))


@pytest.mark.parametrize("by_year", [False, True])
def test_a_place_is_a_total_on_the_evidence_of_all_its_years(read, write, by_year):
    frame, is_data = births(36)
    frame = frame.sort("year", maintain_order=True) if by_year else frame
    assert read(write(frame.write_csv())).cells == frame.filter(is_data).to_dict(as_series=False)


def test_the_top_of_a_long_panel_shows_its_totals(read, write):
    counts = np.random.default_rng(0).integers(10, 99, (80, 40))
    places = enumerate([counts.sum(0), *counts])
    rows = [f"p{p},{1980 + y},{n}\n" for p, years in places for y, n in enumerate(years)]
    assert read(write("g,year,n\n" + "".join(rows))).cells["n"] == counts.ravel().tolist()


@pytest.mark.parametrize("seed", range(8))
def test_a_place_without_parts_is_not_taken_for_a_total_by_chance(read, write, seed):
    rng, lines, plain = np.random.default_rng(seed), ["place,x,y"], set()
    for place in range(60):
        rows, is_total = with_totals(rng, [4] * (rng.random() < 0.4), 2, above=True, high=30)
        lines += [f"p{place}_{i},{x:.0f},{y:.0f}" for i, (x, y) in enumerate(rows)]
        plain |= {f"p{place}_{i}" for i, total in enumerate(is_total) if not total}
    assert plain <= set(read(write("\n".join(lines))).cells["place"])


@pytest.mark.parametrize("sizes", [[6], [12], [3, 8]])
def test_small_totals_in_the_only_column_are_named(read, write, sizes):
    figures, is_total = with_totals(np.random.default_rng(1), sizes, 1, high=30)
    found = read(write("g,n\n" + "".join(f"p{i},{n:.0f}\n" for i, [n] in enumerate(figures))))
    assert len(found.cells["n"]) == len(figures)
    assert any(f"'p{row}'" in found.notes["totals_among_rows"] for row in np.flatnonzero(is_total))


def totals_in_the_middle(sizes):
    plain = pl.DataFrame(np.random.default_rng(2).integers(450, 9000, (2500, 2)), ["x", "y"])
    groups, rows = (frame.drop("place") for frame in nested(sizes, above=False))
    return pl.concat([plain, groups, plain]), pl.concat([plain, rows, plain])


@pytest.mark.parametrize("sizes", [[3, 5], [2, 900]])
@pytest.mark.parametrize("suffix", SAVE)
def test_totals_only_in_the_middle_of_a_long_table(read, tmp_path, suffix, sizes):
    frame, rows = totals_in_the_middle(sizes)
    SAVE[suffix](frame, path := tmp_path / f"data.{suffix}")
    found = read(path)
    assert found.cells == rows.to_dict(as_series=False)
    assert list(found.notes.keys() - {"encoding"}) == ["totals_row"]


def test_totals_in_the_middle_with_thousands_marks(large, write):
    frame, rows = totals_in_the_middle([3, 5])
    path = write("x\ty\n" + "".join(f"{x:,}\t{y:,}\n" for x, y in frame.rows()))
    assert bh.ols("y ~ x", path, decimal=".").statistics.nobs == len(rows)


def test_rows_do_not_change_under_a_model_that_has_them(write):
    frame, _ = totals_in_the_middle([3, 5])
    source = open_file(write(frame.write_csv()))
    before = sum(block.size for part in source.parts([]) for block in part.blocks())
    fit = bh.ols("y ~ x", source)
    assert fit.statistics.nobs == before
    assert "totals_among_rows" in [note.code for note in fit.notes]


def test_the_world_is_left_out_and_an_average_of_countries_is_named(read, write):
    found = read(write(f"g,x,y\n세계,6.1,1200\n{body()}OECD - Average,5.2,1400\n"))
    assert found.cells["x"] == [*X, 5.2]
    assert "OECD" in found.notes["totals_among_rows"]


def test_age_groups_cycle_as_years_do(read, write):
    counts = np.random.default_rng(0).integers(1000, 90_000, (5, 6))
    places = zip(["Korea", *"abcde"], [counts.sum(0), *counts], strict=True)
    rows = [f"{p},{5 * a} - {5 * a + 4}세,{n}\n" for p, ages in places for a, n in enumerate(ages)]
    assert read(write("g,age,n\n" + "".join(rows)), ["n"]).cells["n"] == counts.ravel().tolist()


def test_an_end_that_is_nearly_the_sum_of_all_rows_is_named(read, write):
    found = read(write(f"g,x,y\n{body()}City,{sum(X) + 2},{sum(Y) + 300}\n"))
    assert len(found.cells["x"]) == 13
    assert "City" in found.notes["totals_among_rows"]


def test_a_sum_of_the_whole_column_does_not_hide_its_subtotals(read, write):
    frame, rows = nested([3, 8], above=False)
    frame[-1, "x"], frame[-1, "y"] = 2 * frame[-1, "x"], 2 * frame[-1, "y"]
    assert read(write(frame.write_csv())).cells["x"] == rows["x"].to_list()


def test_an_odd_first_row_does_not_hide_a_panel(read, write):
    frame, is_data = births(12)
    found = read(write(frame.write_csv().replace("\n", "\nunknown,,3\n", 1)))
    assert found.cells["n"] == [3, *frame.filter(is_data)["n"]]


def test_small_subtotals_are_found_in_the_middle_of_a_long_panel(read, write):
    rng, places = np.random.default_rng(1), {}
    for place in range(60):
        districts = rng.poisson(rng.uniform(20, 60, (3, 1)), (3, 48))
        is_city = place in (25, 31, 36)
        name = chr(ord("가") + place)
        places[f"{name}시"] = districts.sum(0) if is_city else rng.poisson(400, 48)
        places |= {f"{name}{'동서남'[d]}구": districts[d] for d in range(3 * is_city)}
    rows = [(p, 1971 + m, n) for p, counts in places.items() for m, n in enumerate(counts.tolist())]
    frame = pl.DataFrame(rows, ["place", "year", "n"], orient="row")
    kept = frame.filter(~pl.col("place").is_in([f"{chr(ord('가') + n)}시" for n in (25, 31, 36)]))
    assert read(write(frame.write_csv())).cells["n"] == kept["n"].to_list()


GROUPS = ["Asia", "Euro area (19 countries)", "High income", "OECD", "Sub-Saharan Africa"]
COUNTRIES = ["Australia", "American Samoa", "Central African Republic", "South Africa", "Japan"]
COUNTRIES += ["United States of America", "Micronesia", "Malaysia"]


def by_place(places, years):
    rng = np.random.default_rng(2)
    rows = (
        f"{p},{2001 + t},{rng.uniform(1, 9):.2f}\n" for p in sorted(places) for t in range(years)
    )
    return "place,year,rate\n" + "".join(rows)


@pytest.mark.parametrize("years", [1, 10, 200])
def test_each_group_among_countries_is_named_once(read, write, years):
    found = read(write(by_place(GROUPS + COUNTRIES, years)))
    assert len(found.cells["rate"]) == 13 * years
    note = found.notes["totals_among_rows"]
    assert [note.count(group) for group in GROUPS] == [1] * 5
    assert not any(country in note for country in COUNTRIES)


def test_a_list_of_regions_alone_is_data(read, write):
    assert not read(write(by_place(["Africa", "Asia", "Europe", "Oceania"], 10))).notes


def test_an_indent_counts_in_any_column_of_labels(read, write):
    rows = ["a,Fruit,60", "b,  Apples,10", "c,  Pears,15", "d,  Figs,4", "e,Salt,7", "f,Rice,12"]
    assert "Fruit" in read(write("code,item,n\n" + "\n".join(rows))).notes["totals_among_rows"]


def test_a_label_that_every_row_has_makes_no_total(read, write):
    rows = "".join(f"합계,{line}\n" for line in body().splitlines())
    found = read(write(f"kind,g,x,y\n{rows}"))
    assert (found.cells["x"], found.notes) == (X, {})
