import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from web.driving import Workbench
from web.serving import Server

import betahat as bh

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("served") / "data", "--max-upload", "20", token="s3cret"
    )
    yield server
    server.kill()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def own_server(tmp_path):
    server = Server(tmp_path / "data")
    yield server
    server.kill()


@pytest.fixture(scope="package")
def bikes_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("bikes") / "bikes.csv"
    bh.demo_data().write_csv(path)
    return path


@pytest.fixture(scope="package")
def bikes(server, bikes_file):
    return server.upload(bikes_file.read_bytes(), "bikes.csv")


@pytest.fixture(scope="module")
def browser():
    """The Chromium that BETAHAT_CHROMIUM names, or one on the PATH, or Playwright's own."""
    with sync_playwright() as playwright:
        found = [os.environ.get("BETAHAT_CHROMIUM"), *map(shutil.which, BROWSERS)]
        path = next(filter(None, found), playwright.chromium.executable_path)
        if not Path(path).exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("No Chromium: run `playwright install chromium`, or set BETAHAT_CHROMIUM.")
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def bench(browser, server):
    bench = Workbench(browser, server)
    yield bench
    bench.context.close()
    assert bench.errors == []
