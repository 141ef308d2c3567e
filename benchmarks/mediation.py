"""A mediation's bootstrap beside pingouin's. Run alone, it measures its intervals' coverage."""

import numpy as np
import pandas as pd
from harness import Race, Workload, close

import betahat as bh

SAMPLES, ROWS = 1000, 200
# The options, and the true indirect effect or index in a sample from `simulated`.
DESIGNS = {
    "one mediator": ({"mediator": "m"}, {}, 0.16),
    "one mediator, no effect (a = 0)": ({"mediator": "m"}, {"a": 0}, 0.0),
    "one mediator, skewed errors": ({"mediator": "m"}, {"skewed": True}, 0.16),
    "two in series": ({"mediator": ["m", "m2"], "serial": True}, {"serial": 0.4}, 0.064),
    "index, model 7": ({"mediator": "m", "moderator": "w", "moderates": "a"}, {"first": 0.3}, 0.12),
    "index, model 14": (
        {"mediator": "m", "moderator": "w", "moderates": "b"},
        {"second": 0.3},
        0.12,
    ),
}


def simulated(random, rows, a=0.4, serial=0.0, first=0.0, second=0.0, skewed=False):
    x, w = random.normal(size=(2, rows))
    noise = random.exponential(size=(3, rows)) - 1 if skewed else random.normal(size=(3, rows))
    m = (a + first * w) * x + noise[0]
    m2 = serial * m + noise[1]
    y = 0.2 * x + (0.4 + second * w) * m + serial * m2 + noise[2]
    return pd.DataFrame({"x": x, "w": w, "m": m, "m2": m2, "y": y})


def bootstrap(folder):
    import pingouin

    data = simulated(np.random.default_rng(0), 400)

    def ours():
        return bh.mediate("y ~ x + m", data, cause="x", mediator="m").effects["estimate"]

    def peer():
        found = pingouin.mediation_analysis(data, x="x", m="m", y="y", n_boot=5000, seed=0)
        return found["coef"][2:]

    return Race(ours, peer, close)


WORKLOADS = [Workload("mediation, 400 rows, 5,000 resamples", bootstrap, "pingouin", target=10)]

if __name__ == "__main__":
    random = np.random.default_rng(0)
    for name, (options, truth, value) in DESIGNS.items():
        covered = 0
        for seed in range(SAMPLES):
            data = simulated(random, ROWS, **truth)
            found = bh.mediate("y ~ x", data, cause="x", resamples=1000, seed=seed, **options)
            content = found.content()
            last = (content["moderated_mediation"] or content["effects"])[-1]
            covered += last["conf_low"] <= value <= last["conf_high"]
        print(f"| {name} | {covered / SAMPLES:.1%} |")
