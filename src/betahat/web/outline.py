"""A formula as the page's pickers show it, and the count of the rows that it keeps."""

from dataclasses import replace
from typing import Any

from betahat.api.inputs import Job, prepare
from betahat.design.screening import Tally
from betahat.errors import BetahatError, ConditionError
from betahat.formula import Call, Name, Variable, quote, read_formula
from betahat.formula.expressions import literal
from betahat.messages import Language, Text
from betahat.web.schemas import Model, RowsRequest
from betahat.web.workspace import Opened

# The functions that a picker offers, with the settings that it writes.
_FORMS: dict[str, tuple[str, dict[str, float]]] = {
    "C": ("category", {}),
    "poly": ("curve", {"degree": 2}),
    "bs": ("spline", {"degree": 3, "df": 5}),
    **{name: (name, {}) for name in ("log", "log1p", "sqrt", "month", "weekday", "year")},
}
_COLUMNS_NAMED = 8


def outline(opened: Opened, model: Model) -> dict[str, Any]:
    source = opened.source
    roles = [name for name in (model.weights, model.cluster) if name is not None]
    formula = read_formula(model.formula, tuple(source.names), (*roles, *source.left_out))
    return {
        "response": _variable(formula.response),
        "terms": [[_variable(variable) for variable in term.variables] for term in formula.terms],
        "intercept": formula.intercept,
    }


def _variable(variable: Variable) -> dict[str, Any]:
    expression = variable.expression
    form = reference = None
    if isinstance(expression, Name):
        form = "plain"
    elif isinstance(expression, Call) and isinstance(expression.operands[0], Name):
        settings = dict(expression.settings)
        reference = literal(settings.pop("ref")) if "ref" in settings else None
        name, usual = _FORMS.get(expression.function, (None, {}))
        form = name if settings == usual else None
    column = expression.columns[0] if len(expression.columns) == 1 else None
    return {"text": variable.text, "column": column, "form": form, "reference": reference}


def row_counts(opened: Opened, request: RowsRequest, language: Language) -> dict[str, Any]:
    """Known also where the fit is refused, which is when a user most needs it."""
    job = prepare("fit", [], opened.source, request.options())
    tally, remarks = None, []
    try:
        tally = job.rows(request.formula).tally() if request.formula else None
    except ConditionError:
        raise
    except BetahatError:
        pass
    if tally is None:
        tally = _of_filter(job, opened.dataset.rows)
        remarks.append(Text("web.gaps_need_model"))
    gaps = [(name, n) for name, n in tally.gaps.most_common() if name not in +tally.imputed]
    if len(gaps) > 1:
        remarks.append(Text("web.gaps_overlap", count=tally.dropped))
    if filled := tally.imputed.total():
        remarks.append(Text("web.gaps_filled", count=filled))
    costs = [
        (Text("web.cost_filter"), tally.filtered),
        *(
            (Text("web.cost_gaps", column=name), n)
            for name, n in gaps[:_COLUMNS_NAMED]
            if tally.dropped
        ),
        (Text("web.cost_weights"), tally.weightless),
    ]
    return {
        "total": tally.read,
        "kept": tally.used,
        "costs": [{"cause": cause.render(language), "rows": n} for cause, n in costs if n],
        "remarks": [remark.render(language) for remark in remarks],
    }


def _of_filter(job: Job, total: int) -> Tally:
    """The rows that pass the filter, whatever gaps they have."""
    if job.options.where is None:
        return Tally(read=total, used=total)
    job = replace(job, options=replace(job.options, weights=None, cluster=None))
    # Rows are counted under a formula, and this one suits a column of any kind.
    name = quote(_readable_column(job))
    rows = job.rows(f"I({name} == {name}) ~ 1")
    return rows.knowing(Tally()).tally()


def _readable_column(job: Job) -> str:
    source = job.data.source
    for name in source.names[:-1]:
        try:
            return source.column(name).name
        except BetahatError:
            continue
    return source.names[-1]
