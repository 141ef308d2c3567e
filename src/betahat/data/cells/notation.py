"""How a column's numbers and dates are written: what its cells prove, or else what is likely."""

from dataclasses import dataclass

from betahat.data.cells.evidence import Evidence, Example, Trait
from betahat.data.options import DATE_ORDERS
from betahat.errors import DataError
from betahat.messages import Mention, Text

_LONGEST_QUOTE = 60
_MONEY = frozenset("$£₩\\원¥")


@dataclass(frozen=True)
class Surroundings:
    """What the rest of a table says about a number such as 1,234."""

    decimals: frozenset[str] = frozenset()
    """The decimal marks that its other cells are certain to use."""
    separator: str | None = None
    korean: bool = False


def decimal_mark(
    name: str, evidence: Evidence, around: Surroundings, given: str | None, learned: str | None
) -> str | None:
    """`learned` is that of a model's training rows. `None` where nothing shows one."""
    first = evidence.first
    point, comma = first.get(Trait.POINT), first.get(Trait.COMMA)
    if given:
        if against := comma if given == "." else point:
            raise cell_error("reading.against_decimal", name, against, decimal=given)
        return given
    if point and comma:
        raise cell_error("reading.mixed_decimals", name, comma, other=point.cell)
    if point or comma:
        return "." if point else ","
    if len(around.decimals) == 1:
        return min(around.decimals)
    grouped = first.get(Trait.COMMA_OR_GROUP)
    doubtful = grouped or first.get(Trait.POINT_OR_GROUP)
    if learned or not doubtful:
        return learned
    is_clear = not around.decimals and around.separator != ";"
    has_money = not _MONEY.isdisjoint(evidence.signs)
    if grouped:
        # Decimals written to three places would not stand beside 987 in a file of commas.
        beside_whole = around.separator == "," and Trait.WHOLE in first
        is_clear &= beside_whole or has_money or around.korean
    else:
        # A workbook's own numbers may well be 1.234 and 987, but never 12.500.
        like_thousands = Trait.UNDER_THOUSAND in first and Trait.UNGROUPED not in first
        like_thousands &= bool(around.separator) or Trait.LAST_ZERO in first
        is_clear |= around.separator == ","
        is_clear &= not like_thousands or around.korean
    if not is_clear:
        raise cell_error("reading.ambiguous_number", name, doubtful)
    return "."


def date_order(
    name: str, evidence: Evidence, around: Surroundings, given: str | None, learned: str | None
) -> str | None:
    """`None` where every cell's own spelling fixes the order."""
    against, differ = evidence.against_order, evidence.orders_differ
    if given in against:
        raise cell_error("reading.against_order", name, against[str(given)], order=given)
    if given or not (against or differ):
        return given
    orders = [order for order in DATE_ORDERS if order not in against]
    if not orders:
        raise cell_error("reading.mixed_dates", name, against["dmy"], other=against["mdy"].cell)
    usual = "dmy" if Trait.DAY_FIRST in evidence.first else "ymd" if around.korean else None
    if likely := next((order for order in (learned, usual) if order in orders), None):
        return likely
    for other in orders[1:]:
        if example := differ.get((orders[0], other)):
            choices = [Mention("dates", order) for order in orders]
            raise cell_error("reading.ambiguous_date", name, example, orders=choices)
    return orders[0]


def cell_error(key: str, name: str, example: Example, **values: object) -> DataError:
    return DataError(about_cell(key, name, example, **values))


def about_cell(key: str, name: str, example: Example, **values: object) -> Text:
    cell = example.cell[:_LONGEST_QUOTE] + "…" * (len(example.cell) > _LONGEST_QUOTE)
    term = name if name.replace(".", "_").isidentifier() else f"`{name}`"
    return Text(key, column=name, term=term, cell=cell, place=example.place, **values)
