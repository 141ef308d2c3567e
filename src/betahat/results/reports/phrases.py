"""Parts of sentences that reports share."""

import math
from collections.abc import Sequence

from betahat.inference.estimates import FTest
from betahat.messages import Text, some
from betahat.tables import Symbol, Words, p_clause, statistic

_MOST_LISTED = 15


def f_clause(test: FTest) -> Text | None:
    if math.isnan(test.f_value):
        return None
    values = {"df": test.df, "p": p_clause(test.p_value)}
    if test.is_chi_square:
        return Text("narrative.chi_square_test", value=statistic(test.chi_square), **values)
    values |= {"F": Symbol("F"), "df_resid": round(test.df_resid, 1)}
    return Text("narrative.f_test", value=statistic(test.f_value), **values)


def listed(items: Sequence[Words]) -> object:
    """The items as a sentence lists them, as a value for a `Text`."""
    if 1 < len(items) <= _MOST_LISTED:
        return Text("narrative.pair", items=list(items[:-1]), last=items[-1])
    return some(items, _MOST_LISTED)


def interval_sign(low: float, high: float) -> str:
    """The end of a sentence's key. No interval, or a perfect fit's of no width, is no test."""
    if not low < high:
        return "untested"
    return "positive" if low > 0 else "negative" if high < 0 else "unclear"
