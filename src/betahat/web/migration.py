"""A data folder of format 1, rewritten as format 2.

Format 1 kept a model's formula, options and `selected` apart, and saved models in a table.
"""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from betahat.api.outline import FIT_OPTIONS, FORMS, spelled, variable
from betahat.api.upgrade import upgraded

Json = dict[str, Any]


def from_format_1(db: sqlite3.Connection, original: Callable[[str, str], Path]) -> None:
    """`original` gives the upload of a data set's id and name. It is all done, or none of it."""
    with db:
        db.execute("BEGIN")
        db.execute("ALTER TABLE datasets ADD revision INTEGER NOT NULL DEFAULT 0")
        db.execute("ALTER TABLE datasets ADD writer TEXT")
        datasets = db.execute("SELECT id, name, reading, analysis FROM datasets").fetchall()
        for id_, name, reading, analysis in datasets:
            saved = db.execute("SELECT model FROM models WHERE dataset = ? ORDER BY rowid", [id_])
            content = _analysis(json.loads(analysis), [json.loads(model) for (model,) in saved])
            models = [content["model"], *content["saved"]]
            reading = upgraded(original(id_, name), json.loads(reading), name, models)
            values = json.dumps(reading), json.dumps(content), id_
            db.execute("UPDATE datasets SET reading = ?, analysis = ? WHERE id = ?", values)
        db.execute("DROP TABLE models")
        db.execute("PRAGMA user_version = 2")


def _analysis(old: Json, saved: list[Json]) -> Json:
    formula = old.get("formula")
    is_selected = formula and old.get("selected") == formula
    return {
        "model": _model({"formula": formula, **old.get("options", {}), "selected": is_selected}),
        "saved": list(map(_model, saved)),
        "remembered": [
            variable(each["column"], each["form"], _reference(each.get("reference")))
            for each in old.get("forms", [])
            if each.get("column") and each.get("form") in FORMS
        ],
        "choices": _choices(old.get("choices", {})),
    }


def _reference(literal: str | None) -> str | None:
    return spelled(json.loads(literal, strict=False)) if literal and literal[0] == '"' else literal


def _model(old: Json) -> Json:
    defaults = {name: option.default for name, option in FIT_OPTIONS.items()}
    model = {k: v for k, v in old.items() if v not in (None, "") and v != defaults.get(k)}
    if model.pop("selected", False):
        model["searched"] = {"method": "unknown"}
    return model


def _choices(old: Json) -> Json:
    moderated = {
        part: {"term": old[part].get("term"), "moderators": [old[part].get("by")]}
        for part in ("means", "slopes")
        if part in old
    }
    return old | moderated
