"""The content of a model file of an earlier format, as today's format holds it."""

from typing import Any

import numpy as np
from scipy.linalg import qr_delete

from betahat.data.blocks import Column, Kind
from betahat.data.upgrade import model_from_version_1
from betahat.design import upgrade
from betahat.formula import read_condition, read_formula
from betahat.model.scale import response_scale
from betahat.numerics.arrays import Mask, Matrix
from betahat.numerics.triangle import triangulate

_SOLUTION = ("estimates", "centered", "shift", "rss", "triangle")


def from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew least squares alone."""
    content = _with_todays_reading(_with_todays_comparisons(content))
    return {
        **{key: value for key, value in content.items() if key not in _SOLUTION},
        "estimator": {"name": "ols", "options": {}},
        "estimate": {key: content[key] for key in _SOLUTION},
        "covariance": _with_todays_signs(content),
        "remembered": {},
        "smearing": _pooled_smearing(content),
        **dict.fromkeys(("never_negative", "spread", "calendar", "forecast_errors")),
        "options": {**content["options"], "searched": _search_record(content)},
    }


def _pooled_smearing(content: dict[str, Any]) -> tuple[float, ...]:
    """Version 1 kept the residuals' plain means, whatever their weights."""
    names = tuple(column["name"] for column in content["columns"])
    scale = response_scale(read_formula(content["expanded_formula"], names))
    return scale.pooled(np.array(content["smearing"], dtype=float)) if scale else ()


def _with_todays_signs(content: dict[str, Any]) -> dict[str, Any]:
    """A robust covariance is stored in the coordinates of the R of the kept columns.

    The file has the R of all columns. Version 1 gave the smaller one's rows the signs that taking
    the aliased columns out left them with, where today's have a positive diagonal.
    """
    covariance: dict[str, Any] = content["covariance"]
    kept = np.array([estimate is not None for estimate in content["estimates"]] + [True])
    if not covariance["meat"] or kept.all():
        return covariance
    r = np.array([[0.0] * i + row for i, row in enumerate(content["triangle"])], order="F")
    signs = np.sign(np.diag(_kept_as_before(r, kept))[:-1])
    meat, blind = covariance["meat"], covariance["blind"]
    flipped = {"meat": (np.outer(signs, signs) * meat).tolist()}
    return covariance | flipped | {"blind": blind and (signs * blind).tolist()}


def _kept_as_before(r: Matrix, kept: Mask) -> Matrix:
    if len(aliased := np.flatnonzero(~kept)) > 8:
        return triangulate(r[:, kept])
    q = np.eye(len(r))
    for column in aliased[::-1]:
        q, r = qr_delete(q, r, column, which="col", check_finite=False)
    return r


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
