"""What must hold for every estimator. One joins by its entry in `examples.py`."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from estimators.examples import EXAMPLES, MINIMAL, TABLE
from numpy.testing import assert_allclose
from scale.agreeing import assert_same
from web.serving import Server, as_json

import betahat as bh
from betahat import tables
from betahat.estimators import ESTIMATORS


def numbers(fit):
    """All that does not depend on the order of the rows, or on where they came from."""
    content = fit.to_dict()
    return {key: content[key] for key in ("coefficients", "statistics", "covariance", "rows")}


def test_every_registered_estimator_has_an_example():
    fitted = {example.fit().to_dict()["estimator"] for example in (*EXAMPLES, *MINIMAL)}
    assert fitted == {estimator.name for estimator in ESTIMATORS}


def test_the_order_of_the_rows_changes_nothing(example):
    shuffled = TABLE.sample(fraction=1, shuffle=True, seed=3)
    assert_same(numbers(example.fit(shuffled)), numbers(example.fit()), rel=example.tolerance)


@pytest.mark.parametrize("length", [7, 100])
def test_the_size_of_a_block_changes_nothing(example, small_blocks, length):
    found = example.fit(small_blocks(TABLE, length))
    assert_same(found.to_dict(), example.fit().to_dict(), rel=example.tolerance)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_a_predictor_s_unit_changes_only_its_own_coefficients(example, unit):
    table = TABLE.with_columns(pl.col("x") * unit)
    expected, found = example.fit(), example.fit(table)
    units = [unit if "x" in term.split(":") else 1 for term in found.coefficients["term"]]
    for name in {"estimate", "std_error"} & set(found.coefficients.columns):
        scaled = found.coefficients[name].to_numpy() * units
        assert_allclose(scaled, expected.coefficients[name], rtol=example.tolerance)
    assert_allclose(found.fitted, expected.fitted, rtol=example.tolerance)


@pytest.mark.parametrize("source", ["pandas", "arrow", "csv", "parquet", "xlsx", "parts"])
def test_every_source_gives_the_same_fit(example, source, table_file, tmp_path, monkeypatch):
    data = {"pandas": TABLE.to_pandas(), "arrow": TABLE.to_arrow(), "csv": table_file}.get(source)
    if source == "parquet":
        TABLE.write_parquet(data := tmp_path / "table.parquet")
    elif source == "xlsx":
        TABLE.write_excel(data := tmp_path / "table.xlsx")
    elif source == "parts":
        monkeypatch.setattr("betahat.data.formats.inputs.HELD_BYTES", 0)
        for number, part in enumerate(TABLE.iter_slices(100)):
            part.write_csv(tmp_path / f"part-{number}.csv")
        data = str(tmp_path / "part-*.csv")
    assert_same(numbers(example.fit(data)), numbers(example.fit()), rel=example.tolerance)


def test_a_frequency_stands_for_the_rows_written_out(example):
    counted = TABLE.with_columns(times=pl.int_range(pl.len()) % 3 + 1)
    written = counted[np.repeat(np.arange(len(counted)), counted["times"])]
    found = example.fit(counted, frequency="times")
    assert_same(numbers(found), numbers(example.fit(written)), rel=example.tolerance)


def test_dask_gives_the_same_fit(example):
    import dask.dataframe as dd

    found = example.fit(dd.from_pandas(TABLE.to_pandas(), npartitions=3))
    assert_same(numbers(found), numbers(example.fit()), rel=example.tolerance)


def test_a_saved_model_is_the_same_model(example, tmp_path):
    fit = example.fit()
    loaded = bh.load(fit.save(tmp_path / "model.json"))
    assert_same(loaded.to_dict("ko"), fit.to_dict("ko"), rel=1e-14)
    assert str(loaded) == str(fit)
    assert_same(loaded.forecast(TABLE).to_dict(), fit.forecast(TABLE).to_dict(), rel=1e-14)
    with_rows = bh.load(tmp_path / "model.json", TABLE)
    assert_allclose(with_rows.residuals, fit.residuals, rtol=1e-12, atol=1e-14)
    with pytest.raises(bh.BetahatError, match="not what the model"):
        bh.load(tmp_path / "model.json", TABLE.with_columns(pl.col("x").reverse()))


def test_a_pickled_fit_is_the_same_fit(example):
    fit = example.fit()
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()


def test_the_training_rows_are_predicted_as_they_were_fitted(example):
    fit = example.fit()
    predicted = fit.predict(TABLE)["prediction"].to_numpy()
    assert_allclose(predicted[fit.rows_used], fit.fitted, rtol=1e-12)


def test_the_scores_sum_to_zero(example):
    """Robust errors rest on this: the working rows are those that the estimate solves."""
    model = example.fit().model
    if model.estimate.has_scores:
        blocks = model.reduce(lambda rows: [rows.working])
        rows = np.vstack([block.to_array() for block in blocks])
        weights = np.concatenate(
            [np.ones(b.size) if b.weights is None else b.weights for b in blocks]
        )
        x, y = (rows.T * np.sqrt(weights))[:-1].T, rows[:, -1] * np.sqrt(weights)
        assert_allclose(np.linalg.lstsq(x, y)[0], model.linear.estimates, rtol=1e-8)
    else:
        with pytest.raises(bh.BetahatError, match="not available"):
            bh.fit(example.formula, TABLE, **example.options | {"vcov": "HC1"})


@pytest.mark.parametrize("lang", ["en", "ko"])
@pytest.mark.parametrize("suffix", tables.SUFFIXES)
def test_every_format_of_report_is_written(example, suffix, lang, tmp_path):
    # Each format takes one style, so that every style meets every estimator in both languages.
    style = tables.STYLES[tables.SUFFIXES.index(suffix) % 3]
    fit = example.fit()
    path = fit.report(tmp_path / f"report{suffix}", lang=lang, style=style, digits=4)
    assert path.stat().st_size > 500
    if suffix in (".html", ".md", ".tex"):
        slope = fit.coefficients.filter(term="x")["estimate"].item()
        assert f"{abs(slope):.4f}".lstrip("0") in path.read_text(encoding="utf-8")


def test_the_command_gives_the_library_s_numbers(example, cli, table_file):
    flags = []
    for name, value in example.options.items():
        for each in value if isinstance(value, list) else [value]:
            flags += [f"--{name.replace('_', '-')}", *([] if each is True else [each])]
    status, printed, error = cli("fit", table_file, example.formula, *flags, "--json")
    assert status == 0, error
    assert numbers_in(json.loads(printed)) == numbers_in(as_json(example.fit(table_file)))


def numbers_in(content):
    """Messages are left out, as each interface words an option in its own way."""
    return {**content, "notes": [note["code"] for note in content["notes"]]}


@pytest.fixture(scope="module")
def served(tmp_path_factory, table_file):
    server = Server(tmp_path_factory.mktemp("served") / "data")
    yield server, server.upload(table_file.read_bytes(), table_file.name)
    server.kill()


@pytest.mark.parametrize("registered", EXAMPLES, ids=str)
def test_http_gives_the_library_s_numbers(registered, served, table_file):
    server, dataset = served
    found = server.ask(f"{dataset}/fit", formula=registered.formula, **registered.options)
    assert numbers_in(found) == numbers_in(as_json(registered.fit(table_file)))
