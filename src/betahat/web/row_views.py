"""Which rows a model keeps, and what one row does to it."""

from betahat import tables
from betahat.api.outline import count_rows
from betahat.api.overview import cells
from betahat.errors import BetahatError, DataError
from betahat.messages import Language, Text, some
from betahat.results.fit import Fit
from betahat.results.reports.summary import fit_facts
from betahat.web.schemas import ModelRequest, RowsRequest
from betahat.web.views import Json, said, view
from betahat.web.workspace import Opened

_SIDES = ("with", "without")
_COLUMNS_NAMED = 8
_MOST_COEFFICIENTS = 200


def row_counts(opened: Opened, request: RowsRequest, language: Language) -> Json:
    """The costs add up to the rows that are lost."""
    source, options = opened.source, opened.dataset.reading | request.fitting()
    # The user's own condition comes first, so that its faults are told in its own words.
    own = options | {"where": request.where}
    by_condition = count_rows(None, source, own) if request.where else None
    filtered = by_condition.filtered if by_condition else 0
    tally = count_rows(request.formula, source, options) if request.formula else None
    remarks = [] if tally else [Text("web.gaps_need_model")]
    tally = tally or count_rows(None, source, options)
    assert tally is not None
    gaps = [(name, n) for name, n in tally.gaps.most_common() if n and name not in tally.imputed]
    if sum(n for _, n in gaps) == tally.dropped and len(gaps) <= _COLUMNS_NAMED:
        of_gaps = [(Text("web.cost_gaps", column=name), n) for name, n in gaps]
    else:
        of_gaps = [(Text("web.cost_gaps", column=some([g[0] for g in gaps], 3)), tally.dropped)]
        remarks.append(Text("web.gaps_overlap", gaps=_counted(gaps)))
    if filled := (+tally.imputed).most_common():
        remarks.append(Text("web.gaps_filled", gaps=_counted(filled)))
    costs = [
        (Text("web.cost_filter"), filtered),
        (Text("web.cost_left_out"), tally.filtered - filtered),
        *of_gaps,
        (Text("web.cost_weights"), tally.weightless),
    ]
    return {
        "total": tally.read,
        "kept": tally.used,
        "filled": tally.imputed.total(),
        "costs": [{"cause": cause.render(language), "rows": n} for cause, n in costs if n],
        "remarks": [remark.render(language) for remark in remarks],
    }


def _counted(gaps: list[tuple[str, int]]) -> Text | list[Text]:
    return some([Text("web.in_column", column=name, count=n) for name, n in gaps], _COLUMNS_NAMED)


def row_view(opened: Opened, row: int, model: ModelRequest | None, language: Language) -> Json:
    if not 1 <= row <= opened.dataset.rows:
        raise DataError(Text("web.no_row", row=row))
    found, blocks, remarks = cells(opened.source, row, 1), [], []
    try:
        if model is not None:
            others = sorted({*(model.leave_out or [])} - {row})
            fits = [
                opened.fit(model.model_copy(update={"leave_out": rows or None}))
                for rows in (others, sorted([*others, row]))
            ]
            if fits[0].statistics["nobs"] == fits[1].statistics["nobs"]:
                remarks.append(Text("web.row_not_used"))
            else:
                blocks.append(_before_and_after(fits))
    except BetahatError as error:
        remarks.append(error.text)
    return {
        "cells": list(zip(found["columns"], found["rows"][0], strict=True)),
        "view": view(tables.Document(None, blocks), language),
        "remarks": [said(remark, language) for remark in remarks],
    }


def _before_and_after(fits: list[Fit]) -> tables.Table:
    sides = [{row["term"]: row for row in fit.content()["coefficients"]} for fit in fits]
    formats = {"estimate": tables.estimate, "p_value": tables.p_value}
    formats = {key: shown for key, shown in formats.items() if key in next(iter(sides[0].values()))}
    columns = [tables.TableColumn(Text("summary.term"), key="term")]
    for key in formats:
        span = Text(f"summary.{key}")
        columns += [tables.TableColumn(Text(f"web.{side}_row"), span=span) for side in _SIDES]
    rows = []
    for term in [*sides[0]][:_MOST_COEFFICIENTS]:
        numbers = [
            shown(side[term][key]) if term in side else None
            for key, shown in formats.items()
            for side in sides
        ]
        rows.append(tables.Row([term, *numbers]))
    listed = fits[0].statistics.listed()
    facts = [{fact.key: fact for fact in fit_facts(fit.model).facts} for fit in fits]
    blanks = [None] * (len(columns) - 3)
    headline = [key for key, each in listed.items() if each.headline and key in facts[0]]
    for place, key in enumerate(headline):
        values = [side[key].value for side in facts]
        rows.append(tables.Row([facts[0][key].label, *values, *blanks], rule=not place))
    return tables.Table(columns, rows, title=Text("web.row_effect"), key="row_effect")
