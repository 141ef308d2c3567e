"""The workbench: a click in a real browser, many clients at once, and a fit beside a long search.

The server remembers fits, so every timed request asks for a model that it has not seen.
"""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median

import httpx
import numpy as np
import polars as pl
from harness import Race, Timed, Workload, close
from playwright.sync_api import sync_playwright

import betahat as bh

CLICKS = 15
CLIENTS = 8

# From the click to the first frame that shows the new table.
TIME_A_CLICK = """(name) => new Promise((done) => {
  const rows = () => document.querySelector("[data-key=coefficients] tbody").textContent;
  const [before, start] = [rows(), performance.now()];
  const stop = () => done(performance.now() - start);
  const look = () => (rows() === before ? requestAnimationFrame(look) : setTimeout(stop));
  document.querySelector(`input[aria-label="${name}"]`).click();
  look();
})"""


@contextmanager
def serving(folder):
    """A server's printed address, and a client with its token."""
    options = ["--no-browser", "--port", "0", "--data-dir", str(folder / "served")]
    command = [sys.executable, "-m", "betahat", "serve", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = server.stdout.readline().decode().strip()
            url = httpx.URL(address)
            headers = {"authorization": f"Bearer {url.params['token']}"}
            base = f"http://{url.host}:{url.port}/api/"
            with httpx.Client(base_url=base, headers=headers, timeout=300, trust_env=False) as api:
                yield address, api
        finally:
            server.kill()


def upload(api, table):
    content = table.write_csv().encode()
    return api.post("datasets", files={"file": ("data.csv", content)}).json()["id"]


def numbers(rows, columns):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)).round(4)
    y = (x[:, :3].sum(axis=1) + random.normal(size=rows)).round(4)
    table = pl.DataFrame(x, schema=[f"x{i}" for i in range(columns)])
    return table.with_columns(y=y, g=pl.Series(random.choice(list("abcdefgh"), rows)))


def clicks(folder, table, formula, toggled):
    """The median of clicks that each tick or untick one of four columns."""
    with serving(folder) as (address, api), sync_playwright() as playwright:
        chromium = os.environ.get("BETAHAT_CHROMIUM") or shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(f"{address}#/{upload(api, table)}/model")
        page.fill("#formula", formula)
        page.press("#formula", "Enter")
        page.wait_for_selector(".predictors .used")
        page.wait_for_selector("tr[data-coefficient]")
        # In the order of a Gray code, no set of columns comes twice.
        order = [toggled[(i & -i).bit_length() - 1] for i in range(1, CLICKS + 1)]
        return Timed(median(page.evaluate(TIME_A_CLICK, name) for name in order) / 1000)


def click_on_bikes(folder):
    toggled = ["wind", "rain", "district", "ozone"]
    formula = "count ~ C(hour) + temperature + humidity"
    return Race(partial(clicks, folder, bh.demo_data(), formula, toggled))


def click_on_a_million(folder):
    formula = "y ~ " + " + ".join(f"x{i}" for i in range(7))
    return Race(partial(clicks, folder, numbers(1_000_000, 10), formula, ["x7", "x8", "x9", "g"]))


def fit_of(api, dataset, least):
    """Seconds for a fit of the rows with `x0 > least`, and its estimates."""
    body = {"formula": "y ~ x0 + x1 + x2", "where": f"x0 > {least}"}
    start = time.perf_counter()
    found = api.post(f"datasets/{dataset}/fit", json=body).json()["coefficients"]
    return time.perf_counter() - start, [row["estimate"] for row in found]


def checked(table, bounds, fits):
    """The seconds of each fit, once its estimates are found to be NumPy's."""
    for least, (_, estimates) in zip(bounds, fits, strict=True):
        rows = table.filter(pl.col("x0") > least).select(pl.lit(1.0), "x0", "x1", "x2", "y")
        close(estimates, np.linalg.lstsq(rows[:, :4].to_numpy(), rows["y"].to_numpy())[0])
    return [seconds for seconds, _ in fits]


def eight_clients(folder):
    def slowest():
        with serving(folder) as (_, api), ThreadPoolExecutor(CLIENTS) as pool:
            table = numbers(20_000, 3)
            fit = partial(fit_of, api, upload(api, table))
            fit(-9)
            bounds = np.linspace(-2, 0, 10 * CLIENTS).tolist()
            return Timed(max(checked(table, bounds, list(pool.map(fit, bounds)))))

    return Race(slowest)


def fit_beside_a_search(folder):
    def typical():
        with serving(folder) as (_, api):
            table = numbers(1500, 40)
            dataset = upload(api, table)
            body = {"formula": "y ~ .", "method": "both", "stability": 10_000}
            lines = {"accept": "application/x-ndjson"}
            with api.stream(
                "POST", f"datasets/{dataset}/select", json=body, headers=lines
            ) as search:
                heard = search.iter_lines()
                assert "progress" in next(heard)
                bounds = [-i / 10 for i in range(20)]
                times = checked(table, bounds, [fit_of(api, dataset, least) for least in bounds])
                # The lines so far were written while the fits ran; the next shows that it goes on.
                for _ in range(int(sum(times) * 5) + 2):
                    assert "progress" in next(heard)
            return Timed(median(times))

    return Race(typical)


WORKLOADS = [
    Workload("workbench: a click to the new table, bike data", click_on_bikes, limit=0.1),
    Workload("workbench: a click to the new table, 1M rows", click_on_a_million, limit=1),
    Workload("HTTP: the slowest fit of 8 clients at once, 20k rows", eight_clients),
    Workload("HTTP: a fit while another client searches", fit_beside_a_search),
]
