"""A CSV file too large to keep in memory is still parsed once."""

import errno
import os
from pathlib import Path

import pytest
from scale.agreeing import assert_same

import betahat as bh
from betahat.data.formats.parsing import Parser
from betahat.data.sources import open_source
from betahat.errors import DataError

FORMULA = "y ~ scale(x) + z + g"


@pytest.fixture
def path(table, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(table.write_csv(null_value="NA") + "Source: a survey\n")
    return path


@pytest.fixture
def expected(path):
    return bh.ols(FORMULA, path, cluster="store").to_dict()


@pytest.fixture
def parsed(expected, large, monkeypatch):
    """The rows of each piece that is parsed, where few fit in memory."""
    monkeypatch.setattr("betahat.data.formats.delimited.BLOCK_BYTES", 10_000)
    monkeypatch.setattr("betahat.data.formats.delimited.SPAN_BYTES", 20_000)
    monkeypatch.setattr("betahat.data.files.cache.KEPT_BYTES", 50_000)
    monkeypatch.setattr("betahat.data.formats.delimited.MAPPED_BYTES", 0)
    monkeypatch.setattr("betahat.data.formats.datafile.DataFile.find_totals", lambda file: None)
    counts, read = [], Parser._filled

    def counting(self, piece, *rest):
        counts.append(len(piece.lines))
        return read(self, piece, *rest)

    monkeypatch.setattr(Parser, "_filled", counting)
    return counts


def test_every_pass_reads_what_the_first_parsed(path, expected, parsed, table):
    fit = bh.ols(FORMULA, path, cluster="store")
    assert_same(fit.to_dict(), expected)
    assert fit.rows_used.tolist() == table.with_row_index().drop_nulls()["index"].to_list()
    assert sum(parsed) == len(table)


def test_a_column_that_is_wanted_later_costs_one_more_parse(path, expected, parsed, table):
    source = open_source(path)
    bh.ols(FORMULA, source)
    assert_same(bh.ols(FORMULA, source, cluster="store").to_dict(), expected)
    assert sum(parsed) == 2 * len(table)


def test_several_files_and_the_line_of_a_fault(parts, parsed, table):
    with Path(parts.replace("*", "2")).open("a") as file:
        file.write("1,inf,3,east,1,1\n")
    with pytest.raises(DataError, match=r"line 332 of part-2\.csv"):
        bh.ols(FORMULA + " + w + store", parts)
    assert sum(parsed) == len(table) + 1


@pytest.mark.parametrize("lack", ["room", "permission"])
def test_without_a_disk_each_pass_parses(path, expected, parsed, table, monkeypatch, lack):
    def refuse(**options):
        raise OSError(errno.EROFS, "read-only")

    if lack == "room":
        monkeypatch.setattr("betahat.data.files.cache.SHARE_OF_FREE_SPACE", 0)
    else:
        monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert_same(bh.ols(FORMULA, path, cluster="store").to_dict(), expected)
    assert sum(parsed) > 2 * len(table)


def test_a_file_that_has_changed_is_still_refused(path, parsed):
    fit = bh.ols(FORMULA, path)
    os.truncate(path, 1000)
    with pytest.raises(DataError, match=r"table\.csv has changed"):
        fit.summary()
