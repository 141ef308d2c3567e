"""A model before it is fitted: its formula's terms, its factors' levels, and the rows it keeps."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from betahat.api.inputs import prepare
from betahat.commands import FITTING, declared
from betahat.data.blocks import Block, Column, Kind, Source
from betahat.design.levels import as_codes, count_codes, in_order
from betahat.design.screening import Tally
from betahat.errors import BetahatError, ConditionError
from betahat.formula import Call, Variable, quote, read_formula
from betahat.formula.expressions import literal
from betahat.formula.forms import FORMS, form_of
from betahat.passes.opening import open_data

__all__ = ["FORMS"]

Json = dict[str, Any]

FIT_OPTIONS = declared(*FITTING)
MOST_LEVELS = 2000


def named_columns(options: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns that each option names, such as the weights."""
    return {
        name: value if isinstance(value, list) else [value]
        for name, value in options.items()
        if name in FIT_OPTIONS and FIT_OPTIONS[name].column
    }


def outline(text: str, source: Source, options: Mapping[str, Any]) -> Json:
    """Each part that follows the terms is given by its text and its columns."""
    taken = [name for names in named_columns(options).values() for name in names]
    formula = read_formula(text, tuple(source.names), (*taken, *source.left_out))
    return {
        "formula": text,
        "response": _described(formula.response),
        "terms": [[_described(each) for each in term.variables] for term in formula.exogenous],
        "intercept": formula.has_constant,
        "offsets": [_part(f"offset({each.text})", each) for each in formula.offsets],
        "random": [
            _part(t.text, *t.group.variables, *(v for s in t.slopes for v in s.variables))
            | {
                "group": _part(t.group.text, *t.group.variables),
                "intercept": t.intercept,
                "slopes": [_part(s.text, *s.variables) for s in t.slopes],
            }
            for t in formula.random
        ],
        "absorbed": [_part(t.joined, *t.variables) for t in formula.absorbed],
        "instrumented": [_part(t.text, *t.variables) for t in formula.instrumented],
        "instruments": [_part(t.text, *t.variables) for t in formula.instruments],
        "has_dot": formula.has_dot,
    }


def _part(text: str, *variables: Variable) -> Json:
    return {"text": text, "columns": [*{n: 0 for v in variables for n in v.expression.raw_columns}]}


def _described(found: Variable) -> Json:
    expression, form = found.expression, form_of(found.expression)
    level = expression.settings.get("ref") if isinstance(expression, Call) else None
    reference = spelled(level) if form and level is not None else None
    return _variable(found.text, list(expression.raw_columns), form, reference)


def spelled(level: Any) -> str:
    """Text is in single quotes where it can be, since those pass through every shell."""
    is_plain = isinstance(level, str) and not {*level} & {*"'\"\\"}
    return f"'{level}'" if is_plain else literal(level)


def variable(column: str, form: str = "plain", reference: str | None = None) -> Json:
    """A column in one of the `FORMS`, as an outline has it."""
    name = quote(column)
    text = f"C({name}, ref={reference})" if reference else FORMS[form]["template"].format(name)
    return _variable(text, [column], form, reference)


def _variable(text: str, columns: list[str], form: str | None, reference: str | None) -> Json:
    only = columns[0] if len(columns) == 1 else None
    return {"text": text, "column": only, "columns": columns, "form": form, "reference": reference}


def levels(source: Source, names: Sequence[str]) -> list[list[Json] | None]:
    """Each column's levels in the order that a model gives them, unless it has too many."""
    columns = {}
    source.expect([name for name in names if name in source.names], names)
    for name in set(names) & set(source.names):
        with suppress(BetahatError):
            columns[name] = source.column(name, as_levels=True)
    read = list(columns.values())
    counts = open_data(source, {}).reduce(read, partial(_count_levels, read)) if read else ()
    found = {c.name: _listed(c, counted) for c, counted in zip(read, counts, strict=True)}
    return [found.get(name) for name in names]


def _count_levels(columns: Sequence[Column], block: Block, offset: int) -> tuple[Counter[str], ...]:
    def counted(column: Column) -> Counter[str]:
        cells = as_codes(block.cells[column.name], column.kind)
        present = count_codes(cells).nonzero()[0][: MOST_LEVELS + 1]
        return Counter(cells.labels[code] for code in present.tolist())

    return tuple(map(counted, columns))


def _listed(column: Column, labels: Counter[str]) -> list[Json] | None:
    if len(labels) > MOST_LEVELS:
        return None
    return [
        {"level": level, "literal": level if column.kind is Kind.NUMBER else spelled(level)}
        for level in in_order(labels, column.kind, column.order)
    ]


def count_rows(formula: str | None, source: Source, options: Mapping[str, Any]) -> Tally | None:
    """Known also where the fit is refused. Without a formula, only the filter costs rows.

    `None` if the formula or an option is at fault. A fault of the filter is raised.
    """
    if formula is None:
        # Rows are counted under a formula, and this one suits a column of any kind.
        name = quote(_readable_column(source))
        kept = {key: options[key] for key in options if key == "where" or key not in FIT_OPTIONS}
        job = prepare("fit", [], source, kept)
        return job.rows(f"I({name} == {name}) ~ 1").knowing(Tally()).tally()
    try:
        rows = prepare("fit", [], source, options).rows(formula)
        # Gaps are only counted here, so it does not matter what fills them.
        return rows.filled(dict.fromkeys(rows.recipe.fillable, 0.0)).tally()
    except ConditionError:
        raise
    except BetahatError:
        return None


def _readable_column(source: Source) -> str:
    for name in source.names[:-1]:
        with suppress(BetahatError):
            return source.column(name).name
    return source.names[-1]
