"""The content of a model file of an earlier format, as today's format holds it."""

from typing import Any

from betahat.data.blocks import Column, Kind
from betahat.data.upgrade import model_from_version_1
from betahat.design import upgrade
from betahat.formula import read_condition

_SOLUTION = ("estimates", "centered", "shift", "rss", "triangle")


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew least squares alone."""
    content = _with_todays_reading(_with_todays_comparisons(content))
    return {
        **{key: value for key, value in content.items() if key not in _SOLUTION},
        "estimator": {"name": "ols", "options": {}},
        "estimate": {key: content[key] for key in _SOLUTION},
        "remembered": {},
        **dict.fromkeys(("never_negative", "spread", "calendar", "forecast_errors")),
        "options": {**content["options"], "searched": _search_record(content)},
    }


def _with_todays_reading(content: dict[str, Any]) -> dict[str, Any]:
    columns, options, notes = model_from_version_1(content)
    told = [{"code": n.code, "message": n.text.stored(), "about": n.about} for n in notes]
    origin = {**content["origin"], "options": options}
    return {**content, "columns": columns, "origin": origin, "notes": content["notes"] + told}


def _with_todays_comparisons(content: dict[str, Any]) -> dict[str, Any]:
    """The filter and the formula, rewritten where a comparison would now mean something else."""
    columns = {c["name"]: Column(c["name"], Kind(c["kind"])) for c in content["columns"]}

    def text(old: str | None) -> str | None:
        return old and upgrade.from_version_1(old, columns, lambda name, as_levels: columns[name])

    def code(old: str) -> str:
        new = text(old) or old
        return old if new == old else read_condition(new, tuple(columns))[0].code

    def filtering(options: dict[str, Any]) -> dict[str, Any]:
        return {name: text(value) if name == "where" else value for name, value in options.items()}

    origin = content["origin"]
    return {
        **content,
        **{key: text(content[key]) for key in ("formula", "expanded_formula")},
        **{
            key: {code(old): value for old, value in content[key].items()}
            for key in ("labels", "transforms", "levels", "scales")
        },
        "options": filtering(content["options"]),
        "origin": {
            **origin,
            "formulas": list(map(text, origin["formulas"])),
            "options": filtering(origin["options"]),
        },
    }


def _search_record(content: dict[str, Any]) -> dict[str, str] | None:
    """Version 1 marked a search by a note, and kept the call that made it but not its path."""
    origin = content["origin"]
    if all(note["code"] != "selected" for note in content["notes"]):
        return None
    if origin["holder"] != "select":
        return {}
    asked = {part: origin["options"][part] for part in ("method", "criterion")}
    return {**asked, "candidates": origin["formulas"][0]}
