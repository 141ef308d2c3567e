"""A fit's tables can be sent to another process."""

import pickle

import pytest

import betahat as bh


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("anova", []),
        ("vif", []),
        ("test", ["wind = 0"]),
        ("effect_sizes", []),
        ("marginal_effects", []),
        ("means", ["district"]),
        ("slopes", ["wind"]),
    ],
)
def test_a_table_survives_pickling(method, arguments):
    result = getattr(bh.fit("count ~ wind * district", bh.demo_data()), method)(*arguments)
    again = pickle.loads(pickle.dumps(result))
    assert (again.summary("ko"), again.to_dict()) == (result.summary("ko"), result.to_dict())
