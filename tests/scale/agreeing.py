"""Whether two answers are the same but for the order in which sums were taken."""

import dataclasses

import numpy as np
import pytest


def assert_same(found, expected, path="answer", rel=1e-9):
    if dataclasses.is_dataclass(expected):
        found, expected = vars(found), vars(expected)
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), path
        for key in expected:
            assert_same(found[key], expected[key], f"{path}.{key}", rel)
    elif isinstance(expected, list | tuple | np.ndarray):
        assert len(found) == len(expected), path
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{path}[{index}]", rel)
    elif isinstance(expected, float):
        # A p-value far in the tail multiplies its statistic's rounding by some hundreds.
        assert found == pytest.approx(expected, rel=rel, abs=1e-12, nan_ok=True), path
    else:
        assert found == expected, f"{path}: {found!r} != {expected!r}"
