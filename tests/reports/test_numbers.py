import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reports.reading import number, shows

from betahat import tables
from betahat.tables.numbers import format_number


@pytest.mark.parametrize(
    ("value", "summary", "apa", "spss"),
    [
        (tables.estimate(12.34567), "12.3457", "12.35", "12.346"),
        (tables.estimate(-0.5), "-0.5000", "-0.50", "-.500"),
        (tables.estimate(0.0012345), "0.00123", "0.0012", ".0012"),
        (tables.estimate(3e-7), "3.00e-07", "3.00e-07", "3.00e-07"),
        (tables.estimate(4e9), "4.000e+09", "4.000e+09", "4.000e+09"),
        (tables.estimate(-0.0), "0.0000", "0.00", ".000"),
        (tables.statistic(-0.0001), "0.000", "0.00", ".000"),
        (tables.ratio(0.4567), "0.457", ".46", ".457"),
        (tables.p_value(0.0321), "0.032", ".032", ".032"),
        (tables.p_value(0.0497), "0.0497", "< .050", "<.050"),
        (tables.p_value(0.00099), "9.9e-04", "< .001", "<.001"),
        (tables.p_value(1e-200), "1.0e-200", "< .001", "<.001"),
        (tables.p_value(0.0), "<1e-300", "< .001", "<.001"),
        (tables.p_value(1.0), "1.000", "> .999", "1.000"),
        (tables.p_clause(1e-9), "p < 0.001", "p < .001", "p < .001"),
        (tables.p_clause(0.25), "p = 0.250", "p = .250", "p = .250"),
        (tables.count(12345), "12,345", "12,345", "12,345"),
        (tables.whole(12345), "12345", "12345", "12345"),
        (tables.percent(0.1234), "12.3%", "12.3%", "12.3%"),
        (tables.percent(0.99996), "99.9960%", "99.9960%", "99.9960%"),
        (tables.estimate(math.nan), "-", "-", "-"),
        (tables.p_value(None), "-", "-", "-"),
        (tables.statistic(math.inf), "inf", "inf", "inf"),
    ],
)
def test_each_style_writes_a_number_its_own_way(value, summary, apa, spss):
    assert [format_number(value, style) for style in tables.STYLES] == [summary, apa, spss]


def test_chosen_digits_hold_unless_the_number_would_vanish():
    shown = [format_number(tables.estimate(x), digits=1) for x in (12.345, 0.26, 0.0042, 3e-7)]
    assert shown == ["12.3", "0.3", "0.0042", "3.00e-07"]


@given(
    st.floats(1e-300, 1e300),
    st.sampled_from([-1, 1]),
    st.sampled_from(tables.STYLES),
    st.none() | st.integers(0, 8),
)
def test_an_estimate_of_any_size_keeps_its_sign_and_size(size, sign, style, digits):
    shown = format_number(tables.estimate(sign * size), style, digits)
    assert shows(shown, sign * size)
    assert number(shown) == pytest.approx(sign * size, rel=0.05 if digits is None else 0.5)
    assert len(shown) <= 20
