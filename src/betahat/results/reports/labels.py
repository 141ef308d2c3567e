"""The names that a report shows in place of columns, terms and coefficients."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from betahat.design.columns import Coding, Coefficient
from betahat.errors import OptionError
from betahat.formula import Call, Expression, Name, Term, Variable
from betahat.messages import Text
from betahat.model.model import Model
from betahat.tables import Document, Row, Table


class Labels:
    """A label is given for a column, or for one term or coefficient as the summary spells it."""

    def __init__(self, names: Mapping[str, str] | None = None) -> None:
        if not isinstance(names, Mapping | None):
            raise OptionError(Text("report.bad_labels"))
        self.names = {
            unicodedata.normalize("NFC", str(name)): str(label)
            for name, label in (names or {}).items()
        }
        keys = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        # The later alternatives step over levels and strings, which may equal a column's name.
        self._mentions = re.compile(
            rf"""(?:Q\(["']|`)({keys})(?:["']\)|`)|(?<![\w.])({keys})(?![\w.(])"""
            r"""|\[[^\]]*\]|"[^"]*"|`[^`]*`"""
        )

    def require_among(self, known: Collection[str]) -> None:
        for name in self.names:
            if name not in known:
                closest = get_close_matches(name, known, n=3, cutoff=0)
                raise OptionError(Text("report.unknown_label", name=name, closest=closest))

    def of(self, text: str) -> str:
        """A term or coefficient as typed, with labels for the columns in it."""
        if text in self.names or not self.names:
            return self.names.get(text, text)
        return self._mentions.sub(lambda m: self.names.get(m[1] or m[2], m[0]), text)

    def expression(self, expression: Expression) -> str:
        if isinstance(expression, Name):
            return self.names.get(expression.name, expression.name)
        if isinstance(expression, Call) and expression.function in ("C", "I"):
            return self.expression(expression.operands[0])
        return self._unquoted(expression.code)

    def variable(self, variable: Variable) -> str:
        """A variable as a reader would call it: `hour` for `C(hour, ref=6)`."""
        expression = variable.expression
        is_factor = isinstance(expression, Call) and expression.function == "C"
        if variable.label not in self.names and (is_factor or isinstance(expression, Name)):
            return self.expression(expression)
        return self._unquoted(variable.label)

    def _unquoted(self, text: str) -> str:
        """`of`, less the backticks that only a formula needs."""
        return self.names.get(text) or re.sub("`([^`]+)`", r"\1", self.of(text))

    def term(self, term: Term) -> str:
        return self.names.get(term.label) or " × ".join(map(self.variable, term.variables))

    def level(self, coding: Coding, index: int) -> str:
        """One column of a variable: `district = east`, `poly(x, 2)[1]` or `x`."""
        name, level = self.variable(coding.variable), coding.level(index)
        if level is None:
            return name + coding.name(index).removeprefix(coding.variable.label)
        return self.names.get(coding.name(index), f"{name} = {level}")

    def reference(self, coding: Coding) -> str:
        """The level that a factor's other levels are compared with."""
        return f"{self.variable(coding.variable)} = {coding.level(-1)}"

    def coefficient(self, coefficient: Coefficient) -> Text | str:
        """A coefficient for readers who know no formula language."""
        if coefficient.name in self.names:
            return self.names[coefficient.name]
        if coefficient.term is None:
            return Text("report.constant")
        parts = [self.level(coding, index) for coding, index in coefficient.parts]
        if len(parts) > 1:
            parts = [f"({part})" if " = " in part else part for part in parts]
        return " × ".join(parts)

    def applied(self, document: Document, readable: Sequence[Model] = ()) -> Document:
        """The document with labels in the cells that name terms or coefficients.

        Those of the `readable` models are written for readers who know no formula language.
        """
        if not (self.names or readable):
            return document
        known: dict[str, Text | str] = {}
        for model in readable:
            known |= {each.name: self.coefficient(each) for each in model.design.coefficients}
            known |= {term.label: self.term(term) for term in model.formula.terms}

        def shown(name: str) -> Text | str:
            return known.get(name) or (self._unquoted if readable else self.of)(name)

        def relabelled(row: Row) -> Row:
            names = (row.term, row.coefficient)
            cells = [shown(c) if isinstance(c, str) and c in names else c for c in row.cells]
            return replace(row, cells=cells)

        blocks = [
            replace(block, rows=[relabelled(r) if isinstance(r, Row) else r for r in block.rows])
            if isinstance(block, Table)
            else block
            for block in document.blocks
        ]
        return replace(document, blocks=blocks)


def names_in(model: Model) -> set[str]:
    """All that a label may be given for. Unused columns count, so one set serves many models."""
    formula = model.formula
    columns = model.design.recipe.columns if model.rows is None else model.rows.source.names
    variables = (formula.response, *formula.variables)
    terms = (term.label for term in formula.terms)
    return {*columns, *model.design.names, *terms, *(variable.label for variable in variables)}
