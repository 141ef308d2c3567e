"""Write the files in models/. Run it with release 0.1.0 (commit b6a6e95), from this folder.

Beside each model file stands what that release gave for it, which later releases must give too.
"""

import json
from pathlib import Path

import betahat as bh

folder = Path("models")
data = folder / "bikes.csv"
bh.demo_data()[::12].write_csv(data)
FORMULA = "count ~ temperature + humidity + district"
# The level of one row has no robust error.
REPEATED = "count ~ wind + I(2 * wind) + temperature + humidity + I(temperature == -1.1) + district"
OFTEN = "count ~ " + " + ".join(f"I({k} * wind)" for k in range(1, 11)) + " + humidity + district"
fits = {
    "clustered": bh.ols("log(count + 1) ~ poly(wind, 2) + district", data, cluster="hour"),
    "imputed": bh.ols("count ~ bs(ozone, df=4) + rain", data, missing="impute", vcov="HAC"),
    "aliased": bh.ols("count ~ wind + I(2 * wind) + holiday", data, weights="humidity"),
    "aliased_robust": bh.ols(REPEATED, data, vcov="HC1"),
    "aliased_often": bh.ols(OFTEN, data, cluster="hour"),
    "filtered": bh.ols(FORMULA, data, where="hour >= 6", standardize=True, level=0.9),
    "selected": bh.select(FORMULA, data, holdout=0.3).fit,
    "compared": bh.compare(["count ~ wind", FORMULA], data).fits[1],
}
given = {}
for name, fit in fits.items():
    loaded = bh.load(fit.save(folder / f"{name}.json"))
    predictions = loaded.predict(bh.demo_data()[:3]).drop("flag").to_dicts()
    given[name] = {"fit": loaded.to_dict(), "predictions": predictions}
(folder / "given.json").write_text(json.dumps(given), encoding="utf-8")
