"""`keep` and `drop`: which coefficients the tables of a report show."""

import re
from collections.abc import Sequence
from dataclasses import replace

from betahat.errors import OptionError
from betahat.messages import Text, some
from betahat.model.model import Model
from betahat.tables import Block, Document, Row, Table


def with_coefficients(
    document: Document, models: Sequence[Model], keep: Sequence[str], drop: Sequence[str]
) -> Document:
    """Each table that loses rows says which, as the others are estimated with them."""
    if not (keep or drop):
        return document
    tables = [block for block in document.blocks if isinstance(block, Table)]
    names = {
        row.coefficient: {row.coefficient, row.term or ""}
        for table in tables
        for row in table.rows
        if isinstance(row, Row) and row.coefficient
    }
    for coefficient in (each for model in models for each in model.design.coefficients):
        if (term := coefficient.term) and coefficient.name in names:
            columns = (name for v in term.variables for name in v.expression.raw_columns)
            names[coefficient.name].update([term.text, *columns])
    shown = (_matching(keep, names) if keep else {*names}) - _matching(drop, names)
    return replace(document, blocks=[_showing(block, shown) for block in document.blocks])


def _matching(typed: Sequence[str], names: dict[str, set[str]]) -> set[str]:
    """A name of a coefficient means that one alone, though others may hold its column."""
    found: set[str] = set()
    for text in typed:
        pattern = re.compile(".*".join(map(re.escape, re.split(r"\*+", text))))
        own = [name for name, others in names.items() if any(map(pattern.fullmatch, others))]
        if not own:
            raise OptionError(Text("plots.unknown_term", name=text, terms=some([*names], 30)))
        found.update([text] if text in names else own)
    return found


def _showing(block: Block, shown: set[str]) -> Block:
    if not isinstance(block, Table):
        return block
    about = [row for row in block.rows if isinstance(row, Row) and row.coefficient]
    if not (hidden := [row for row in about if row.coefficient not in shown]):
        return block
    partly = {row.term for row in about if row.coefficient in shown}
    left_out = [*{(r.coefficient if r.term in partly else r.term): 0 for r in hidden}]
    gone = set(map(id, hidden))
    rows = [row for row in block.rows if id(row) not in gone]
    said = Text("shown.not_shown", names=some(left_out))
    return replace(block, rows=rows, footnotes=[*block.footnotes, said])
