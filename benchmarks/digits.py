"""Correct digits on NIST's reference sets: python benchmarks/digits.py FOLDER_OF_CASES

Each subfolder has a case.json whose first run holds the data file, the formula and the certified
values.
"""

import json
import sys
from pathlib import Path

import numpy as np

import betahat as bh


def digits(ours, certified, key):
    pairs = [(a[key], b[key]) for a, b in zip(ours, certified, strict=True) if b.get(key)]
    worst = max((abs(a / b - 1) for a, b in pairs), default=None)
    # The certified values have 15 digits.
    return "" if worst is None else f"{min(-np.log10(worst or 1e-15), 15):.1f}"


def main(folder):
    print("| set | worst coefficient | worst standard error |\n|---|--:|--:|")
    for case in sorted(Path(folder).glob("*/case.json")):
        run = json.loads(case.read_text(encoding="utf-8"))["runs"][0]
        _, data, formula = run["args"]
        ours = bh.ols(formula, case.parent / data).to_dict()["coefficients"]
        found = [digits(ours, run["expect"]["coefficients"], k) for k in ("estimate", "std_error")]
        print("|", " | ".join([Path(data).stem, *found]), "|")


if __name__ == "__main__":
    main(sys.argv[1])
