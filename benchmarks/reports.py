"""Summaries and reports, beside statsmodels' summary and its plots.

A workload is given a folder for its files, and gives the two calls to time: betahat's and the
peer's. Both start from the table. The peer draws two of the report's five plots.
"""

from collections.abc import Callable
from pathlib import Path

import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from statsmodels.graphics.regressionplots import influence_plot, plot_partregress_grid

import betahat as bh
from betahat.demo import FORMULA

Calls = tuple[Callable[[], object], Callable[[], object]]


def printed(folder: Path) -> Calls:
    table = bh.demo_data().to_pandas()
    return lambda: str(bh.ols(FORMULA, table)), lambda: str(smf.ols(FORMULA, table).fit().summary())


def page(folder: Path) -> Calls:
    table = bh.demo_data().to_pandas()

    def peer() -> None:
        fit = smf.ols(FORMULA, table).fit()
        (folder / "peer.html").write_text(fit.summary().as_html(), encoding="utf-8")
        numbers = ["temperature", "humidity", "wind", "rain"]
        plot_partregress_grid(fit, numbers, fig=Figure()).savefig(folder / "partial.png", dpi=150)
        influence_plot(fit, ax=Figure().subplots()).savefig(folder / "influence.png", dpi=150)

    return lambda: bh.ols(FORMULA, table).report(folder / "report.html"), peer


WORKLOADS = {
    "printed summary of the demo, beside statsmodels": printed,
    "HTML report of the demo, beside statsmodels' table and plots": page,
}
