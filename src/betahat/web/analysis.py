"""The one analysis of a data set, from which the page draws every control."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import Field

from betahat.api import outline as outlines
from betahat.errors import BetahatError
from betahat.messages import Text
from betahat.web.schemas import ReadingOptions, Strict, Whole
from betahat.web.workspace import Opened

Json = dict[str, Any]

PICKING_ROWS = ("range", "skip_rows", "keep_rows")
_PARTS = ("offsets", "random", "absorbed", "instrumented", "instruments")


class Analysis(Strict):
    reading: ReadingOptions = ReadingOptions()
    model: Json = Field({}, description="The body of a request about the present model.")
    saved: list[Json] = Field([], description="Models that were put aside.")
    remembered: list[Json] = Field([], description="The form in which a column is to enter.")
    choices: Json = Field({}, description="What is chosen in each part of the page.")

    def gathered(self) -> list[Json]:
        """The requests of the results that are gathered for a chapter."""
        match self.choices:
            case {"chapter": {"parts": [*parts]}}:
                found = (part.get("request") for part in parts if isinstance(part, dict))
                return [request for request in found if isinstance(request, dict)]
        return []

    def requests(self) -> list[Json]:
        """Every model and request that it keeps."""
        beside = [model for each in self.gathered() for model in each.get("beside") or ()]
        return [self.model, *self.saved, *self.gathered(), *beside]


class AnalysisChange(Strict):
    analysis: Analysis
    revision: Whole = Field(description="That of the analysis which was changed.")
    writer: str = Field(max_length=100, description="Its own later revisions are no conflict.")


def outline_of(model: Json, opened: Opened) -> Json | None:
    """`None` for a formula that cannot be read."""
    if not (formula := str(model.get("formula", ""))):
        return {"formula": "", "response": None, "terms": [], "intercept": True}
    with suppress(BetahatError):
        return outlines.outline(formula, opened.source, model)
    return None


def with_own_search(model: Json, earlier: Json, opened: Opened) -> Json:
    """The record of a search stays through changes to its model, until that is another model.

    It is another once it has a new response, or no predictor that it had or was chosen from.
    """
    record, present = model.get("searched"), outline_of(model, opened)
    if not (isinstance(record, dict) and present and present["response"]):
        return model
    ancestors = [{"formula": record.get("candidates", "")}]
    ancestors += [earlier] if earlier.get("searched") == record else []
    for ancestor in (outline_of(each, opened) for each in ancestors):
        if ancestor and ancestor["response"]:
            now, then = _columns(present["terms"]), _columns(ancestor["terms"])
            has_other_response = present["response"]["columns"] != ancestor["response"]["columns"]
            if has_other_response or (now and then and not now & then):
                return {name: value for name, value in model.items() if name != "searched"}
    return model


class Rereading:
    """Carries an analysis over to another reading of its file, and lists what had to go."""

    def __init__(self, before: Opened, after: Opened) -> None:
        self._before, self._after = before, after
        self._names = set(after.source.names)
        self._is_same_sheet = before.sheet == after.sheet
        self.dropped: list[str | Text] = []

    def carried(self, analysis: Analysis) -> Analysis:
        remembered = [
            self._variable(each)
            for each in analysis.remembered
            if each.get("column") in self._names
        ]
        model = {name: value for name, value in self._fields(analysis.model) if value != ""}
        carried = analysis.model_copy(update={"model": model, "remembered": remembered})
        carried = carried.model_copy(deep=True)
        if _numbering(self._before) != _numbering(self._after):
            # The numbers of the rows that were left out now stand for other rows.
            rows = {row for each in carried.requests() for row in each.pop("leave_out", None) or ()}
            self.dropped += [Text("common.row", row=row) for row in sorted(rows)]
        return carried

    def _fields(self, model: Json) -> Iterator[tuple[str, Any]]:
        named = outlines.named_columns(model)
        for name, value in model.items():
            if name == "formula":
                yield name, self._formula(model)
            elif gone := [column for column in named.get(name, ()) if column not in self._names]:
                self.dropped += gone
            elif name == "where" and not self._is_readable(value):
                self.dropped.append(value)
            elif name != "searched" or self._is_same_sheet:
                yield name, value

    def _formula(self, model: Json) -> str:
        old = outline_of(model, self._before)
        if old is None or (old["has_dot"] and outline_of(model, self._after)):
            return str(model["formula"])
        terms = []
        for term in [[old["response"]], *old["terms"]]:
            if _columns([term]) <= self._names:
                terms.append(":".join(self._variable(each)["text"] for each in term))
            else:
                self.dropped.append(_text(term))
        if not _columns([[old["response"]]]) <= self._names:
            return ""
        parts = [self._kept(old[part]) for part in _PARTS]
        offsets, random, absorbed, *stages = parts
        if not all(stages):
            self.dropped += [text for side in stages for text in side]
        is_same = terms == [_text(term) for term in [[old["response"]], *old["terms"]]]
        if is_same and [*map(len, parts)] == [len(old[part]) for part in _PARTS]:
            return str(model["formula"])
        response, *predictors = terms
        first = (predictors or ["1"]) if old["intercept"] else ["0", *predictors]
        bars = [" + ".join(first + offsets + random), " + ".join(absorbed)]
        bars += [" ~ ".join(map(" + ".join, stages))] if all(stages) else []
        return f"{response} ~ {' | '.join(filter(None, bars))}"

    def _kept(self, parts: list[Json]) -> list[str]:
        lost = [part for part in parts if not {*part["columns"]} <= self._names]
        self.dropped += [part["text"] for part in lost]
        return [part["text"] for part in parts if part not in lost]

    def _variable(self, variable: Json) -> Json:
        """A form suits one kind of column, and a reference level must be among the levels."""
        if (name := variable.get("column")) is None:
            return variable
        kind = _kind(self._after, name)
        if kind is not None and kind != _kind(self._before, name):
            return outlines.variable(name)
        if reference := variable.get("reference"):
            (levels,) = outlines.levels(self._after.source, [name])
            if levels and not any(reference in level.values() for level in levels):
                return outlines.variable(name, "category" if kind == "number" else "plain")
        return variable

    def _is_readable(self, condition: str) -> bool:
        with suppress(BetahatError):
            return bool(outlines.count_rows(None, self._after.source, {"where": condition}))
        return False


def _numbering(opened: Opened) -> list[Any]:
    """What decides which row a number stands for."""
    return [opened.sheet, opened.dataset.rows, *map(opened.dataset.reading.get, PICKING_ROWS)]


def _kind(opened: Opened, name: str) -> str | None:
    with suppress(BetahatError):
        return opened.source.column(name).kind if name in opened.source.names else None
    return None


def _text(term: list[Json]) -> str:
    return ":".join(variable["text"] for variable in term)


def _columns(terms: list[list[Json]]) -> set[str]:
    return {name for term in terms for variable in term for name in variable["columns"]}
