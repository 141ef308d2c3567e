"""Rows that come from others without standing beside them as their sum, and long panels."""

import gzip

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from files.tables import with_totals


def as_csv(labels, figures):
    figures = pl.DataFrame(np.array(figures), orient="row")
    return figures.insert_column(0, pl.Series("g", labels)).write_csv()


@pytest.mark.parametrize(
    ("seed", "width", "high"),
    [(11, 2, 400), (118, 2, 400), (116, 2, 3000), (29, 3, 60), (247, 3, 60)],
)
def test_a_place_does_not_join_the_groups_beside_it_by_chance(read, write, seed, width, high):
    rng, figures, is_total = np.random.default_rng(seed), [], []
    for _ in range(60):
        if rng.random() < 0.4:
            rows, totals = with_totals(rng, [rng.integers(2, 7)], width, seed % 2 == 0, high)
        else:
            rows, totals = rng.lognormal(np.log(high), 0.8, (1, width)).round(), [False]
        figures, is_total = [*figures, *rows], is_total + totals
    labels = np.array([f"p{row}" for row in range(len(figures))])
    kept = read(write(as_csv(labels, figures))).cells["g"]
    assert set(labels[~np.array(is_total)]) <= set(kept)
    assert len(kept) < len(labels)


AGES = np.random.default_rng(0).integers(20_000, 90_000, (18, 4))
BANDS = [AGES[:3].sum(0), AGES[3:13].sum(0), AGES[13:].sum(0)]


def test_broad_ages_under_fine_ones_are_left_out(read, write):
    found = read(write(as_csv([f"a{n}" for n in range(21)], [*AGES, *BANDS])))
    assert found.cells["column_0"] == AGES[:, 0].tolist()


def test_a_distant_sum_of_few_digits_is_named(read, write):
    figures = np.random.default_rng(1).integers(100, 900, (14, 3))
    found = read(write(as_csv([*"abcdefghijklmn", "some"], [*figures, figures[2:7].sum(0)])))
    assert len(found.cells["g"]) == 15
    assert "'some'" in found.notes["totals_among_rows"]


def test_a_second_breakdown_of_the_same_whole_is_named(read, write):
    town = AGES.sum(0) * [0.61, 0.57, 0.66, 0.72] // 1
    labels = ["town", "country", *(f"p{n}" for n in range(18))]
    found = read(write(as_csv(labels, [town, AGES.sum(0) - town, *AGES])))
    assert "'town'" in found.notes["totals_among_rows"]
    assert "'country'" in found.notes["totals_among_rows"]


@pytest.mark.parametrize(
    "label", ["% change from a year earlier", "전년 대비", "증감률", "Year to date"]
)
def test_a_row_labelled_as_a_change_is_named(read, write, label):
    found = read(write(as_csv([*(f"p{n}" for n in range(18)), label], [*AGES, [3, -1, 4, 2]])))
    assert label in found.notes["totals_among_rows"]


def test_a_change_in_per_cent_is_named_in_any_language(read, write):
    change = (100 * (AGES[-1] / AGES[-2] - 1)).round(1)
    found = read(write(as_csv([*(f"p{n}" for n in range(18)), "Muutos"], [*AGES, change])))
    assert "Muutos" in found.notes["totals_among_rows"]


@pytest.mark.parametrize("above", [True, False])
@pytest.mark.parametrize("how", ["csv", "spaces", "format"])
@pytest.mark.parametrize("is_sum", [True, False])
def test_indentation_marks_small_subtotals(read, write, tmp_path, how, above, is_sum):
    rng, rows = np.random.default_rng(0), []
    for group, size in enumerate([3, 4, 2, 5]):
        parts = [(1, f"p{group}{i}", n) for i, n in enumerate(rng.integers(5, 40, size).tolist())]
        head = [(0, f"g{group}", sum(n for *_, n in parts) if is_sum else 20 + group)]
        rows += head + parts if above else parts + head
    path = write("g,n\n" + "".join(f"{'  ' * depth}{label},{n}\n" for depth, label, n in rows))
    if how != "csv":
        with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
            (sheet := book.add_worksheet()).write_row(0, 0, ["g", "n"])
            for at, (depth, label, n) in enumerate(rows, 1):
                style = book.add_format({"indent": depth * (how == "format")})
                sheet.write(at, 0, "  " * depth * (how == "spaces") + label, style)
                sheet.write(at, 1, n)
    found = read(path)
    assert found.cells["g"] == [label for depth, label, _ in rows if depth or not is_sum]
    assert "'g1'" in found.notes["totals_row" if is_sum else "totals_among_rows"]


def test_labels_aligned_on_the_right_are_not_indented(read, write):
    labels = [("x" * (9 if n % 4 == 0 else 6) + chr(97 + n)).rjust(10) for n in range(18)]
    assert read(write(as_csv(labels, AGES))).notes == {}


@pytest.mark.parametrize("by_year", [False, True])
@pytest.mark.parametrize("country", [None, "first", "last"])
def test_a_panel_too_long_to_hold_loses_no_place_and_hides_no_total(read, write, by_year, country):
    counts = np.random.default_rng(0).integers(10, 900, (250, 300))
    places = {f"p{place}": row for place, row in enumerate(counts)}
    whole = {"Korea": counts.sum(0)} if country else {}
    places = whole | places if country == "first" else places | whole
    frame = pl.DataFrame(
        {
            "g": np.repeat(list(places), 300),
            "year": np.tile(1700 + np.arange(300), len(places)),
            "n": np.concatenate(list(places.values())),
        }
    )
    frame = frame.sort("year", maintain_order=True) if by_year else frame
    found = read(write(frame.write_csv()))
    kept = found.cells["g"].count("Korea")
    assert len(found.cells["g"]) - kept == counts.size
    assert bool(found.notes) == bool(country)
    assert not kept or "Korea" in found.notes["totals_among_rows"]


def test_a_merged_label_is_indented_in_all_its_years(read, tmp_path):
    counts = np.random.default_rng(0).integers(1000, 90_000, (3, 4, 3))
    places = [years for parts in counts for years in (parts.sum(0), *parts)]
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["g", "year", "n"])
        for at, years in enumerate(places):
            style = book.add_format({"indent": int(at % 5 > 0)})
            sheet.merge_range(3 * at + 1, 0, 3 * at + 3, 0, f"p{at}", style)
            sheet.write_column(3 * at + 1, 1, [2021, 2022, 2023])
            sheet.write_column(3 * at + 1, 2, years.tolist())
    assert read(path).cells["n"] == counts.ravel().tolist()


SAVERS = {
    "utf-8": lambda frame, path: frame.write_csv(path),
    "utf-16": lambda frame, path: path.write_bytes(frame.write_csv().encode("utf-16")),
    "cp949": lambda frame, path: path.write_bytes(frame.write_csv().encode("cp949")),
    "gzip": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "xlsx": lambda frame, path: frame.write_excel(path),
    "parquet": lambda frame, path: frame.write_parquet(path),
    "categories": lambda frame, path: frame.cast({"지역이름": pl.Categorical}).write_parquet(path),
}


@pytest.mark.parametrize("whole", ["World", "전국"])
@pytest.mark.parametrize("saved", SAVERS)
def test_the_world_amid_a_long_panel_of_rates_is_named(read, tmp_path, saved, whole):
    places = [f"{letter}{n}" for letter in "AMYZ" for n in range(20)]
    places.insert(40, whole)
    rng = np.random.default_rng(0)
    rows = [(p, y, round(rng.uniform(5, 45), 2)) for p in places for y in range(1980, 2020)]
    frame = pl.DataFrame(rows, ["지역이름", "year", "rate"], orient="row")
    SAVERS[saved](frame, path := tmp_path / "panel.xlsx")
    assert whole in read(path, ["rate"]).notes["totals_among_rows"]


def test_a_total_whose_year_is_missing_is_not_kept_unnamed(read, write):
    counts = np.random.default_rng(0).integers(1000, 90_000, (8, 4))
    places = zip(["Korea", *"abcdefgh"], [counts.sum(0), *counts], strict=True)
    rows = "".join(f"{p},{2020 + y},{n}\n" for p, years in places for y, n in enumerate(years))
    found = read(write("g,year,n\n" + rows.replace(",2020,", ",,", 1)))
    assert found.cells["g"].count("Korea") == 1
    assert "Korea" in found.notes["totals_among_rows"]
