"""The forms in which the page offers to enter a column: as it is, as a category, logged, ..."""

from functools import cache
from typing import Any

from betahat.data.blocks import Kind
from betahat.formula.expansion import read_formula
from betahat.formula.expressions import Call, Expression, Name, Shifted
from betahat.formula.functions import FUNCTIONS, function_of

# In a template, {} stands for the column. `kinds` are the kinds of column that the form suits.
FORMS: dict[str, dict[str, Any]] = {
    "plain": {"template": "{}", "kinds": list(Kind), "response": True},
    **{
        function.form[0]: {
            "template": f"{name}({{}}{function.form[1]})",
            "kinds": [function.form_takes or function.takes or Kind.NUMBER],
            "response": function.stands == "anywhere" and not function.is_factor,
            "needs_time": function.shifts,
        }
        for name, function in FUNCTIONS.items()
        if function.form
    },
}


def form_of(expression: Expression) -> str | None:
    """The form that writes this expression, if one does. A reference level is disregarded."""
    if type(expression := _as_call(expression)) is Name:
        return "plain"
    form = function_of(expression).form
    if not (form and isinstance(expression, Call) and type(expression.operands[0]) is Name):
        return None
    settings = {key: value for key, value in expression.settings.items() if key != "ref"}
    return form[0] if settings == _settings(form[0]) else None


@cache
def _settings(form: str) -> Any:
    text = FORMS[form]["template"].format("x")
    call: Any = _as_call(read_formula(f"{text} ~ 1", ("x",)).response.expression)
    return call.settings


def _as_call(expression: Expression) -> Expression:
    return expression.call if isinstance(expression, Shifted) else expression
