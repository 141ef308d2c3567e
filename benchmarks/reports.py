"""Summaries and reports, beside statsmodels' summary and its plots.

Marginal effects start from a fit, the others from the table. The peer draws two of the
report's five plots.
"""

from pathlib import Path

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from harness import Race, Workload
from matplotlib.figure import Figure
from statsmodels.graphics.regressionplots import influence_plot, plot_partregress_grid

import betahat as bh
from betahat.demo import FORMULA


def printed(folder: Path) -> Race:
    table = bh.demo_data().to_pandas()
    return Race(
        lambda: str(bh.ols(FORMULA, table)), lambda: str(smf.ols(FORMULA, table).fit().summary())
    )


def page(folder: Path) -> Race:
    table = bh.demo_data().to_pandas()

    def peer() -> None:
        fit = smf.ols(FORMULA, table).fit()
        (folder / "peer.html").write_text(fit.summary().as_html(), encoding="utf-8")
        numbers = ["temperature", "humidity", "wind", "rain"]
        plot_partregress_grid(fit, numbers, fig=Figure()).savefig(folder / "partial.png", dpi=150)
        influence_plot(fit, ax=Figure().subplots()).savefig(folder / "influence.png", dpi=150)

    return Race(lambda: bh.ols(FORMULA, table).report(folder / "report.html"), peer)


def effects(folder: Path) -> Race:
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 100))
    y = (X[:, 0] + random.logistic(size=len(X)) > 0).astype(int)
    ours, theirs = bh.fit(y, X, family="binomial"), sm.Logit(y, sm.add_constant(X)).fit(disp=0)
    return Race(ours.marginal_effects, theirs.get_margeff)


WORKLOADS = [
    Workload("marginal effects of a logistic fit, 5000 x 100", effects, "statsmodels"),
    Workload("printed summary of the demo", printed, "statsmodels"),
    Workload("HTML report of the demo", page, "statsmodels"),
]
