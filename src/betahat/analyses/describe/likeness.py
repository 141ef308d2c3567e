"""Whether a column looks like something that should not enter a model as it stands."""

import re

from betahat.analyses.describe.description import Likeness
from betahat.analyses.describe.shapes import FirstLook
from betahat.analyses.describe.tallies import ColumnCounts
from betahat.data.blocks import Kind

FEWEST_ROWS = 10
NEARLY_ALL = 0.95
FEW_CODES = 12
CALENDAR_CODES = 31
YEARS = (1800, 2100)

CODE_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|no|key|index|code|zip|zipcode|postcode)\.?$|(?i:^id[\W_])|[a-z](?:Id|ID)$"
    r"|(?:번호|코드|아이디|연번|순번|학번|사번)$"
)
CALENDAR_NAME = re.compile(r"(?:^|[\W_])(?i:hour|hr|day|시|시간|일)$|(?:시간대|시각)$")


def likeness(
    name: str, kind: Kind, tally: ColumnCounts, first: FirstLook | None
) -> Likeness | None:
    distinct = tally.distinct
    if not tally.count:
        return "empty"
    if distinct == 1 and tally.count > 1 and not tally.infinite:
        return "constant"
    if (first and not (kind is Kind.NUMBER and first.whole)) or tally.count < FEWEST_ROWS:
        return None
    different = tally.count - tally.repeats if distinct is None else distinct
    one_per_row = different >= NEARLY_ALL * tally.count
    if first is None:
        return "identifier" if one_per_row else None
    named = bool(CODE_NAME.search(name))
    low, high = first.range.low, first.range.high
    if one_per_row:
        # Prices and counts can all differ too, but they do not run in an almost unbroken series.
        serial = different == tally.count and high - low < 1.5 * tally.count
        return "identifier" if named or (serial and not YEARS[0] < low < high < YEARS[1]) else None
    if (low, high) == (0, 1):
        return None
    most = CALENDAR_CODES if CALENDAR_NAME.search(name) else FEW_CODES
    return "categories" if named or different <= min(most, tally.count / 3) else None
