"""R's answers, from tests/reference/inference.R, and the data that they are about."""

import json
from pathlib import Path

import numpy as np
import polars as pl

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())
DATA = pl.DataFrame(REFERENCE["data"], strict=False)


def options(kind, weighted=False):
    errors = {"cluster": {"cluster": "firm"}, "HAC": {"vcov": "HAC", "lags": 5}}
    return errors.get(kind, {"vcov": kind}) | ({"weights": "w"} if weighted else {})


def close(ours, expected, rtol=1e-9, atol=0.0):
    """R's numbers are stored with 12 decimal digits, and its Wald tests invert a covariance."""
    ours, expected = (np.array(list(np.atleast_1d(v)), dtype=float) for v in (ours, expected))
    np.testing.assert_allclose(ours, expected, rtol=rtol, atol=atol)


def codes(result):
    return [note.code for note in result.notes]
