"""Shapes of tables and arrays, what comes back for them, and what is never copied or missed."""

import pickle
import subprocess
import sys
import unicodedata
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from frames.reading import read

from betahat.data.memory.arrays import array_source
from betahat.data.sources import open_source
from betahat.errors import DataError

LARGE = 300_000
MATRIX = np.arange(6.0).reshape(3, 2)
COLUMNS = {"a": [1, 2], "g": ["x", None]}


def blocks(source, names=None):
    columns = [source.column(name) for name in names or source.names]
    return [block for part in source.parts(columns) for block in part.blocks()]


def whole(source, names=None):
    found = blocks(source, names)
    return {name: np.concatenate([b.cells[name] for b in found]) for name in names or source.names}


@pytest.fixture
def matrix():
    return np.random.default_rng(0).normal(size=(LARGE, 5))


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pa.table(COLUMNS).to_reader(),
        [{"a": 1, "g": "x"}, {"a": 2}],
        [namedtuple("Row", "a g")(*row) for row in zip(*COLUMNS.values(), strict=True)],
        np.array([(1, "x"), (2, "")], [("a", "i4"), ("g", "U1")]),
        {"a": range(1, 3), "g": pd.Series(["x", None])},
    ],
)
def test_every_form_of_a_table(data):
    source = open_source(data)
    assert {name: read(source, name) for name in source.names} == COLUMNS
    assert open_source(source) is source


def test_single_values_are_one_row_or_stand_for_all_rows():
    form = open_source({"t": "12.5", "g": "east", "h": True})
    assert [read(form, name) for name in form.names] == [[12.5], ["east"], [1]]
    assert read(open_source({"t": [1, 2], "g": "east"}), "g") == ["east", "east"]
    assert read(open_source(pd.DataFrame(COLUMNS).iloc[0]), "a") == [1]


def test_names_become_composed_text():
    decomposed = unicodedata.normalize("NFD", "기온")
    assert open_source(pd.DataFrame({0: [1], decomposed: [2]})).names == ["0", "기온"]
    levels = pd.MultiIndex.from_tuples([("t", "max"), ("y", "")])
    assert open_source(pd.DataFrame([[1, 2]], columns=levels)).names == ["t_max", "y"]


def test_a_repeated_name_is_refused_only_when_used():
    source = open_source(pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"]))
    assert read(source, "b") == [3]
    assert next(source.originals()).to_dicts() == [{"a": 1, "a_2": 2, "b": 3}]
    with pytest.raises(DataError, match="more than one column named 'a'"):
        source.column("a")


def test_a_saved_index_is_left_out_of_the_dot():
    assert [*open_source(pd.DataFrame({"Unnamed: 0": [0], "y": [1]})).left_out] == ["Unnamed: 0"]


def test_results_come_in_the_callers_library():
    results, rows = {"r": np.array([1.0, np.nan]), "flag": [None, "missing"]}, np.array([2, 0])
    frame = pd.DataFrame({"a": [1, 2, 3]}, index=pd.MultiIndex.from_product([["p"], [7, 8, 9]]))
    source = open_source(frame)
    assert source.table(results, rows).index.tolist() == [("p", 9), ("p", 7)]
    assert source.series("r", results["r"], rows).index.tolist() == source.row_labels(rows)
    assert source.table(results).index.tolist() == [0, 1]
    assert open_source(pa.table(COLUMNS)).table(results)["r"].to_pylist() == [1.0, None]
    assert open_source(pl.LazyFrame(COLUMNS)).series("r", results["r"], rows).to_list() == [1, None]
    arrays, _, _ = array_source([1, 2, 3], MATRIX)
    assert isinstance(arrays.table(results), pl.DataFrame)
    assert isinstance(arrays.series("r", results["r"], rows), np.ndarray)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.matrix,
        np.ma.array,
        np.ndarray.tolist,
        scipy.sparse.csr_array,
        lambda matrix: matrix.astype(object),
    ],
)
def test_unnamed_arrays_are_y_and_numbered(form):
    source, response, predictors = array_source(np.ones((3, 1)), form(MATRIX), weights=None)
    assert (response, predictors) == ("y", ["x1", "x2"])
    assert [read(source, name) for name in source.names] == [[1, 1, 1], [0, 2, 4], [1, 3, 5]]


def test_series_and_tables_keep_their_names_and_index():
    frame = pd.DataFrame({"price": [1, 2], "y": [3, 4], "weights": [5, 6]}, index=["p", "q"])
    source, response, predictors = array_source(frame["price"], frame[["y"]])
    assert (response, predictors, source.row_labels(np.array([1]))) == ("price", ["y"], ["q"])
    source, response, predictors = array_source([1, 2], frame[["y", "weights"]], weights=[7, 8])
    assert (response, predictors) == ("y_2", ["y", "weights_2"])
    assert (read(source, "weights"), read(source, "weights_2")) == ([7, 8], [5, 6])
    assert array_source(None, pl.Series("t", [1]))[1:] == (None, ["t"])


@pytest.mark.parametrize(
    ("y", "X", "message"),
    [
        ([1, 2], MATRIX, "y has 2 rows, but x1 has 3"),
        (MATRIX, MATRIX, "y must be one column"),
        ([1], np.ones((1, 1, 1)), "3 dimensions"),
        ([1, 2], [[1, 2], [3]], "Row 2 has 1 values"),
        ([1], 5, "type int"),
        ([1], "x", "type str"),
        (pd.Series([1, 2], [1, 0]), pd.DataFrame({"a": [1, 2]}), "different pandas indexes"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(y, X, message):
    with pytest.raises(DataError, match=message):
        array_source(y, X)


@pytest.mark.parametrize("data", [None, 3, {}, {"a": [1], "b": [1, 2]}, [{"a": 1}, 2], {1, 2}])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(DataError):
        blocks(open_source(data))


def test_a_failing_query_is_a_users_error():
    with pytest.raises(DataError, match="absent"):
        open_source(pl.LazyFrame(COLUMNS).select("absent"))


@pytest.mark.parametrize("library", [pl.DataFrame, pa.table, lambda c: pd.DataFrame(c, copy=False)])
def test_blocks_of_a_large_table_are_views_in_their_own_type(library):
    columns = {"x": np.arange(LARGE, dtype="f4"), "n": np.arange(LARGE, dtype="i4")}
    if isinstance(table := library(columns), pd.DataFrame):
        pytest.importorskip("pandas", "3", reason="an older pandas table is copied")
    found = blocks(open_source(table))
    assert len(found) > 1
    for name, values in columns.items():
        assert all(np.shares_memory(block.cells[name], values) for block in found)
        assert not found[0].cells[name].flags.writeable
        assert values.flags.writeable


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::-1], np.s_[:, ::2], np.s_[::2]])
def test_columns_of_a_row_major_matrix_come_contiguous(matrix, view):
    source = open_source(matrix[view])
    assert all(cells.flags.contiguous for b in blocks(source) for cells in b.cells.values())
    assert np.array_equal(np.column_stack([*whole(source).values()]), matrix[view])
    assert np.array_equal(whole(source, ["x3", "x1"])["x3"], matrix[view][:, 2])


@pytest.mark.parametrize("library", [dict, pl.DataFrame, lambda c: pd.DataFrame(c, copy=False)])
def test_a_small_table_is_out_of_the_callers_reach(library):
    values = np.arange(3.0)
    source = open_source(library({"x": values}))
    read(source, "x")
    values[1] = 99
    assert read(source, "x") == [0, 1, 2]


def test_later_writes_to_a_large_frame_do_not_reach_the_source(matrix):
    polars = pl.DataFrame(matrix, [*"abcde"])
    pandas = pd.DataFrame(matrix, columns=[*"abcde"], copy=True)
    sources = [
        open_source(polars),
        open_source(pandas),
        array_source(pandas["b"], pandas[["a"]])[0],
    ]
    polars[5, "a"] = pandas.loc[5, "a"] = 99.0
    polars.drop_in_place("b")
    del pandas["b"]
    for source in sources:
        assert np.array_equal(whole(source, ["a", "b"])["a"], matrix[:, 0])


def edit(column):
    column[200_001] += 1e-9


def edit_last(column):
    column[-1] = np.nan


def swap(column):
    column[[7, 8]] = column[[8, 7]]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("change", [edit, edit_last, swap])
def test_any_change_to_a_large_array_is_refused_by_name(matrix, order, change):
    matrix = np.asarray(matrix, order=order)
    source, _, _ = array_source(np.zeros(LARGE), matrix)
    whole(source)
    whole(source, ["x2"])
    change(matrix[:, 1])
    with pytest.raises(DataError, match="'x2' has changed"):
        whole(source)


def test_a_change_shows_whatever_the_size_of_the_blocks():
    matrix = np.zeros((300_000, 70), np.int8, order="F")
    source = open_source(matrix)
    assert len(blocks(source)) != len(blocks(source, ["x1"]))
    whole(source)
    matrix[100_000, 0] = 1
    with pytest.raises(DataError, match="'x1' has changed"):
        whole(source, ["x1"])


def test_a_large_frame_whose_array_was_rescaled_is_refused():
    values = np.arange(2.0 * LARGE)
    source = open_source(pl.DataFrame({"x": values}))
    whole(source)
    values *= 2
    with pytest.raises(DataError, match="'x' has changed"):
        whole(source)


def test_a_part_pickles_as_its_own_cells(matrix):
    source = open_source(pd.DataFrame(matrix).assign(g="a"))
    part = source.parts([source.column("1"), source.column("g")])[1]
    pickled = pickle.dumps(part)
    (block,) = pickle.loads(pickled).blocks()
    start = next(source.parts([source.column("1"), source.column("g")])[0].blocks()).size
    assert len(pickled) < 9.1 * block.size
    assert np.array_equal(block.cells["1"], matrix[start : start + block.size, 1])
    assert str(source.place(next(part.blocks()), 2)) == f"the row with index {start + 2}"


def test_a_table_without_rows_has_no_blocks():
    assert blocks(open_source(pl.DataFrame(schema={"x": pl.Float64, "g": pl.String}))) == []


def test_pandas_and_pyarrow_are_not_imported_for_other_tables():
    code = (
        "import sys; from betahat.data.sources import open_source;"
        "s = open_source({'g': ['a', None], 'x': [1, 2]}); s.parts([*map(s.column, s.names)]);"
        "sys.exit('pandas' in sys.modules or 'pyarrow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
