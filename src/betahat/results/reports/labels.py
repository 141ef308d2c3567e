"""The names that a report shows in place of columns, terms and coefficients."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

from betahat.design.columns import Coding, Coefficient
from betahat.errors import OptionError
from betahat.formula import Call, Expression, Formula, Name, Term, Variable
from betahat.formula.functions import RESCALINGS, unwrapped
from betahat.messages import Text
from betahat.model.model import Model
from betahat.tables import Code, Document, Fact, Notes, Number, Picture, Row, Symbol, TableColumn

# Fields and values of messages that may equal a column's name without being one.
_NOT_NAMES = {"key", "code", "about", "kind", "tone", "path", "data"}
_NOT_NAMES |= {"level", "reference", "value", "letter"}
_RESCALED = re.compile(rf"(?<![\w.])(?:{'|'.join(RESCALINGS)})\(([^()]*(?:\([^()]*\)[^()]*)*)\)")
_COUNTED = re.compile(r"(.+) \(([\d,]+)\)")
_CONTRAST = re.compile(r"(.+?)\[T\.([^\]]*)\]")
_POWER = re.compile(r" ?\*\* ?([23])(?![\d.])")


class _Labelled(str):
    """A name as it is shown. It gets no second label if it happens to be another column's name."""


class Level(str):
    """A level that knows its column, so that a table made without labels can be given them."""

    column: str

    def __new__(cls, level: str, column: str = "") -> Self:
        made = super().__new__(cls, level)
        made.column = column
        return made


def column_name(variable: Variable) -> str:
    """The name before the bracket in a level's label: `hour` for `C(hour, ref=6)`."""
    expression = unwrapped(variable.expression)
    return expression.name if isinstance(expression, Name) else variable.label


class Labels:
    """A label is for a column, a level as in `sex[f]`, or a term or coefficient of the summary."""

    def __init__(self, names: Mapping[str, str] | None = None) -> None:
        if not isinstance(names, Mapping | None):
            raise OptionError(Text("report.bad_labels"))
        self.names = {
            unicodedata.normalize("NFC", str(name)): _Labelled(label)
            for name, label in (names or {}).items()
        }
        self._in_notes = self
        keys = "|".join(map(re.escape, sorted(self.names, key=len, reverse=True)))
        # The later alternatives step over levels and strings, which may equal a column's name.
        self._mentions = re.compile(
            rf"""(?:Q\(["']|`)({keys})(?:["']\)|`)|(?<![\w.])({keys})(?![\w.(])"""
            r"""|\[[^\]]*\]|"[^"]*"|'[^']*'|`[^`]*`"""
        )

    def over(self, declared: Mapping[str, str]) -> "Labels":
        """With a file's own labels for the other columns, but for those that several share.

        A question stands only for a name with a digit, such as `q12`. Notes may list dozens of
        columns, so they take no question and no label of over four words.
        """
        uses = Counter(declared.values())
        distinct = {name: label for name, label in declared.items() if label and uses[label] == 1}
        kept = {n: own for n, own in distinct.items() if "?" not in own or re.search(r"\d", n)}
        short = {n: own for n, own in kept.items() if "?" not in own and len(own.split()) <= 4}
        made = Labels(kept | self.names)
        made._in_notes = Labels(short | self.names)
        return made

    def require_among(self, known: Collection[str]) -> None:
        """The levels of a column are known only where it is a model's factor."""
        factors = {name.partition("[")[0] for name in known if name.endswith("]")}
        for name in self.names:
            column = name.partition("[")[0] if name.endswith("]") else name
            if name not in known and (column not in known or column in factors):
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
        if isinstance(expression, Call) and expression.function == "i":
            return self.names.get(variable.label) or self._unquoted(variable.label[2:-1])
        is_wrapped = isinstance(expression, Call) and expression.function in ("C", "I")
        if variable.label not in self.names and (is_wrapped or isinstance(expression, Name)):
            return self.expression(expression)
        return self._unquoted(variable.label)

    def _unquoted(self, text: str) -> str:
        """`of`, less what only a formula needs. `rescalings` tells what was centered or scaled."""
        if text in self.names:
            return self.names[text]
        labelled = self.of(_RESCALED.sub(r"\1", text))
        labelled = _POWER.sub(lambda found: "²³"[int(found[1]) - 2], labelled)
        return _Labelled(re.sub("`([^`]+)`", r"\1", labelled))

    def rescalings(self, *models: Model) -> list[Text]:
        """Which variables were centered or scaled, as their names do not show it."""
        variables = [v for m in models for v in (m.formula.response, *m.formula.variables)]
        calls = [part for v in variables for part in v.expression.walk() if isinstance(part, Call)]
        found = {
            how: [*{self.expression(c): 0 for c in calls if c.function == function}]
            for function, how in RESCALINGS.items()
        }
        return [Text(f"paper.{key}_names", names=names) for key, names in found.items() if names]

    def term(self, term: Term) -> str:
        product = " × ".join(map(self.variable, term.variables))
        return self.names.get(term.label) or _Labelled(product)

    def level(self, coding: Coding, index: int) -> str:
        """One column of a variable: `district = east`, `poly(x, 2)[1]` or `x`."""
        if (level := coding.level(index)) is None:
            position = coding.name(index).removeprefix(coding.variable.label)
            return self.variable(coding.variable) + position
        return self.names.get(coding.name(index)) or self.equation(coding.variable, level)

    def value(self, variable: Variable | str, level: str) -> str:
        """A level of a variable or of a column, without that one's name."""
        column = variable if isinstance(variable, str) else column_name(variable)
        return self.names.get(f"{column}[{level}]", level)

    def levels(self, variable: Variable | str, levels: Sequence[str]) -> list[str]:
        return [self.value(variable, level) for level in levels]

    def equation(self, variable: Variable, level: str | None) -> str:
        """`district = east`, or the name alone where there is no level."""
        name = self.variable(variable)
        return name if level is None else f"{name} = {self.value(variable, level)}"

    def event(self, model: Model) -> str:
        """`left = yes`, or the response alone where it has no event."""
        return self.equation(model.formula.response, model.estimate.event)

    def reference(self, coding: Coding) -> str:
        """The level that a factor's other levels are compared with."""
        return self.equation(coding.variable, coding.level(-1))

    def coefficient(self, coefficient: Coefficient) -> Text | str:
        """A coefficient for readers who know no formula language."""
        if coefficient.name in self.names:
            return self.names[coefficient.name]
        if coefficient.term is None:
            return Text("report.constant")
        parts = [self.level(coding, index) for coding, index in coefficient.parts]
        if len(parts) > 1:
            parts = [f"({part})" if " = " in part else part for part in parts]
        return _Labelled(" × ".join(parts))

    def in_summary(self, name: str, formula: Formula) -> str:
        """A coefficient's name in the summary, with the labels of its columns and levels."""
        if name in self.names:
            return self.names[name]
        for variable in formula.variables:
            levels = rf"(?<![^:])({re.escape(variable.label)}\[(?:T\.)?)(.*?)(?=\](?::|$))"
            name = re.sub(levels, lambda m: m[1] + self.value(variable, m[2]), name)  # noqa: B023
        return _Labelled(self.of(name))

    def applied(self, document: Document, models: Sequence[Model], *, readable: bool) -> Document:
        """The document with labels wherever a table, a sentence or a plot gives a name.

        With `readable`, those of the `models` are written for readers who know no formula language.
        """
        readable &= bool(models)
        if not (self.names or readable):
            return document
        shown, in_notes = (each._shown(models, readable) for each in (self, self._in_notes))
        blocks = [
            _relabelled(b, in_notes if isinstance(b, Notes) else shown) for b in document.blocks
        ]
        labelled: Document = _relabelled(replace(document, blocks=[]), shown)
        return replace(labelled, blocks=blocks)

    def _shown(self, models: Sequence[Model], readable: bool) -> Callable[[str, bool], Text | str]:
        known, variables = dict[str, Text | str](), dict[str, Variable]()
        for model in models:
            formula = model.formula
            if model.estimate.event is not None:
                known[Labels().event(model)] = self.event(model)
            if not readable:
                renamed = {name: self.in_summary(name, formula) for name in model.design.names}
                known |= {old: new for old, new in renamed.items() if new != self.of(old)}
                known |= {t.label: self.of(t.label) for t in formula.terms if len(t.variables) > 1}
                continue
            variables |= {v.label: v for v in (*formula.variables, *formula.beyond_bars)}
            known |= {v.label: self.variable(v) for v in (formula.response, *variables.values())}
            known |= {each.name: self.coefficient(each) for each in model.design.coefficients}
            known |= {term.label: self.term(term) for term in formula.terms}
        known |= self.names

        def shown(name: str, is_term: bool) -> Text | str:
            if isinstance(name, Level):
                return self.value(name.column, str(name))
            if name in known:
                return known[name]
            if (contrast := _CONTRAST.fullmatch(name)) and contrast[1] in variables:
                return self.equation(variables[contrast[1]], contrast[2])
            if all(part in known for part in name.split(", ")):
                return Text("paper.list", items=[known[part] for part in name.split(", ")])
            if (counted := _COUNTED.fullmatch(name)) and counted[1] in known:
                return Text("paper.counted", name=known[counted[1]], number=counted[2])
            if all(part in known for part in name.split(":")):
                return (
                    " × ".join(map(self._unquoted, name.split(":"))) if readable else self.of(name)
                )
            if is_term or name.strip("`") in known:
                return (self._unquoted if readable else self.of)(name)
            return name

        return shown


def _relabelled(part: Any, shown: Callable[[str, bool], Text | str]) -> Any:
    """A part of a document or of a figure, with each string that may be a name as it is `shown`."""

    def inner(values: Mapping[str, Any]) -> dict[str, Any]:
        found = {
            k: v if k in _NOT_NAMES and not isinstance(v, Level) else _relabelled(v, shown)
            for k, v in values.items()
        }
        if isinstance(condition := values.get("condition"), str):
            found["condition"] = shown(condition, True)
        return found

    match part:
        case _Labelled() | Code() | Number() | Symbol() | Fact(key="formula" | "data"):
            return part
        case str():
            return shown(part, False)
        case Fact(key="where", value=str(condition)):
            return replace(part, value=shown(condition, True))
        case Fact():
            label, value = _relabelled([part.label, part.value], shown)
            return replace(part, label=label, value=value)
        case Text():
            return Text(part.key, **inner(part.values)) if type(part) is Text else part
        case list() | tuple():
            return type(part)(_relabelled(item, shown) for item in part)
        case Row():
            names = (part.term, part.coefficient)
            cells = [
                shown(cell, True)
                if type(cell) is str and cell in names
                else _relabelled(cell, shown)
                for cell in part.cells
            ]
            return replace(part, cells=cells)
        case TableColumn(header=str()) if part.key not in (None, part.header):
            return replace(part, span=_relabelled(part.span, shown))
        case Picture():
            return Picture(
                lambda: _relabelled(part.figure(), shown), _relabelled(part.caption, shown)
            )
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **inner({f.name: getattr(part, f.name) for f in fields(part)}))
    return part


def names_in(model: Model) -> set[str]:
    """All that a label may be given for. Unused columns count, so one set serves many models."""
    formula, design = model.formula, model.design
    columns = design.recipe.columns if model.rows is None else model.rows.source.names
    variables = (formula.response, *formula.variables)
    terms = (term.label for term in formula.terms)
    levels = (f"{column_name(v)}[{each}]" for v in variables for each in design.levels(v) or ())
    return {*columns, *design.names, *terms, *levels, *(variable.label for variable in variables)}
