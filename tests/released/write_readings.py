"""Write the files in readings/. Run it with release 0.1.0 (commit b6a6e95), from this folder.

Each table has a column `x` that later releases read in another way. Beside it stand the model
that 0.1.0 fitted to it, and in given.json what that model predicted for the same table.
"""

import json
from datetime import time
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat

import betahat as bh

folder = Path("readings")
folder.mkdir(exist_ok=True)
Y = [3.0, 1, 4, 1, 5, 9, 2, 6]
TEXT = {
    "months": ["2020-11", "2020-12", "2021-01", "2021-02"],
    "digits": ["202011", "202012", "202101", "202102"],
    "clock": ["06:20", "09:00", "12:30", "18:00"],
    "dash": ["1", "-", "2", "7"],
    "points": ["12.500", "987", "3.250", "45"],
    "comma": ["1.250", "2,5", "3.000", "45"],
    "percent": ["10%", "40%", "25%", "7%"],
    "marks": ["EU", "NA", "a=b", "AS"],
    "stops": ["Seoul", "Seoul.", "seoul", "Busan"],
    "century": ["14-Mar-50", "14-Mar-60", "14-Mar-70", "14-Mar-88"],
    "quarters": ["2020. 1/4", "2020. 2/4", "2020. 3/4", "2021. 1/4"],
}
OPTIONS = {"marks.tsv": {"na": ["-999", "a=b"]}, "stops.tsv": {"case": "merge"}}
for name, cells in TEXT.items():
    pd.DataFrame({"x": cells * 2, "y": Y}).to_csv(folder / f"{name}.tsv", sep="\t", index=False)

seconds = pd.DataFrame({"x": [3600.0, 7200, 36000, 72000] * 2, "y": Y})
for layout in ("TIME8", "DTIME11", "QYR8"):
    table = seconds.assign(x=seconds.x * 24 + 1.38e10) if layout == "QYR8" else seconds
    pyreadstat.write_sav(table, folder / f"{layout}.sav", variable_format={"x": layout})
scale = pd.DataFrame({"x": [1.0, 2, 5, 9] * 2, "y": Y})
pyreadstat.write_dta(scale, folder / "monthly.dta", variable_format={"x": "%tm"})
pyreadstat.write_sav(scale, folder / "scale.sav", variable_value_labels={"x": {9: "무응답"}})
content = bytearray((folder / "scale.sav").read_bytes())
content[76] = 2
(folder / "weight.sav").write_bytes(content)
book = openpyxl.Workbook()
for row in [("x", "y"), *zip([time(6), time(9), time(12), time(20)] * 2, Y, strict=True)]:
    book.active.append(row)
book.save(folder / "times.xlsx")

given = {}
for path in sorted(path for path in folder.iterdir() if path.suffix != ".json"):
    fit = bh.ols("y ~ x", path, **OPTIONS.get(path.name, {}))
    fit.save(path.with_suffix(".json"))
    given[path.name] = fit.predict(path)["prediction"].to_list()
(folder / "given.json").write_text(json.dumps(given), encoding="utf-8")
