import pytest

import betahat as bh


@pytest.fixture(scope="session")
def bikes():
    return bh.demo_data()


@pytest.fixture
def folder(tmp_path, monkeypatch, bikes):
    """The working folder, holding bikes.csv."""
    bikes.write_csv(tmp_path / "bikes.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path
