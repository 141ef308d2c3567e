"""What a request may say. No field names a path, an engine or a scheduler, and no other is taken.

The fields come from the declared options. Only their types are checked here: the library refuses
a value, in its own words.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from betahat.commands import COMMANDS, FITTING, READING, Command, declared
from betahat.options import Option

MOST_MODELS = 20
MOST_TYPED_ROWS = 10_000
_MOST_VALUES = 10_000

# A length makes pydantic refuse half of a surrogate pair, which nothing below could encode.
Name = Annotated[str, Field(max_length=10_000)]
FormulaText = Annotated[str, Field(max_length=1_000_000, examples=["count ~ C(hour) + rain"])]
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]
ReportFormat = Literal["html", "docx", "xlsx", "tex", "md", "png", "svg", "pdf"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def _given(self, group: type[BaseModel], without: type[BaseModel]) -> dict[str, Any]:
        names = group.model_fields.keys() - without.model_fields.keys()
        given = self.model_dump(include=names, exclude_none=True)
        fields = group.model_fields
        return {k: value for k, value in given.items() if value != [] or fields[k].is_required()}


def _in_json(annotation: Any, text: Any) -> Any:
    """What may be repeated is a list, or one value alone."""
    origin = get_origin(annotation)
    parts = [_in_json(part, text) for part in get_args(annotation) if part is not ...]
    if origin in (Union, UnionType):
        return reduce(or_, parts)
    if origin is tuple:
        return Annotated[list[parts[0]], Field(max_length=_MOST_VALUES)] | parts[0]  # type: ignore[valid-type]
    if origin is Mapping:
        return dict[parts[0], parts[1]]  # type: ignore[valid-type]
    return {str: text, int: Whole}.get(annotation, annotation)


def taking(options: Mapping[str, Option], base: Any = Strict, name: str = "Declared") -> Any:
    """A request with a field for each option that HTTP may set. What it leaves out is `None`."""
    fields: dict[str, Any] = {}
    for each in options.values():
        if each.http:
            kind = _in_json(
                each.annotation, FormulaText if each.name in ("where", "searched") else Name
            )
            examples = list(each.choices) or None
            fields[each.name] = kind | None, Field(None, description=each.help(), examples=examples)
    return create_model(name, __base__=base, **fields)


class ReadingOptions(taking(declared(*READING))):  # type: ignore[misc]
    """How a file is read. What is left out is found from the file."""

    def reading(self) -> dict[str, Any]:
        return dict(self._given(ReadingOptions, Strict))


class RowOptions(ReadingOptions):
    leave_out: list[Whole] | None = Field(
        default=None, max_length=_MOST_VALUES, description="Rows to leave out, by their numbers."
    )

    def options(self, group: type[BaseModel] | None = None) -> dict[str, Any]:
        """Those of a group, or all but the reading. Rows to leave out become part of `where`."""
        options = dict(self._given(group or type(self), ReadingOptions))
        if options.pop("leave_out", None):
            kept = f"row() not in ({', '.join(map(str, self.leave_out or ()))})"
            options["where"] = f"({where}) and {kept}" if (where := options.get("where")) else kept
        return options


FitOptions: Any = taking(declared(*FITTING), RowOptions, "FitOptions")


class ModelRequest(FitOptions):  # type: ignore[misc]
    formula: FormulaText
    selected: bool | None = Field(
        default=None, description="The terms came from a search on this data."
    )

    def fitting(self) -> dict[str, Any]:
        return dict(self.options(FitOptions))

    def own(self) -> dict[str, Any]:
        """The arguments and options that a command adds."""
        return dict(self._given(type(self), ModelRequest))


class SeveralModels(FitOptions):  # type: ignore[misc]
    formulas: list[FormulaText] = Field(max_length=MOST_MODELS + 1)


def request_of(command: Command) -> Any:
    base: Any = SeveralModels if "formulas" in command.arguments else ModelRequest
    base = base if command.fits else RowOptions
    required: dict[str, Any] = {
        name: (_in_json(each.annotation, Name), Field(description=each.help()))
        for name, each in command.positional().items()
        if each.http and name not in base.model_fields
    }
    title = f"{command.name.title().replace('-', '')}Request"
    return create_model(title, __base__=taking(command.own_options(), base), **required)


class RowsRequest(ModelRequest):
    formula: FormulaText | None = None  # type: ignore[assignment]


_INTERVAL = {"interval": COMMANDS["predict"].own_options()["interval"]}


REQUESTS = {
    name: request_of(command)
    for name, command in COMMANDS.items()
    if command.has_route or name in ("describe", "plot")
}


PredictionOptions: Any = taking(_INTERVAL, ModelRequest, "PredictionOptions")


class PredictRequest(PredictionOptions):  # type: ignore[misc]
    horizon: int | None = Field(
        None, ge=1, le=MOST_TYPED_ROWS, description="So many further periods, in place of `rows`."
    )
    rows: list[dict[Name, Name | bool | Whole | float | None]] | None = Field(
        None, min_length=1, max_length=MOST_TYPED_ROWS, examples=[[{"hour": 8, "rain": 0}]]
    )


class TablesRequest(taking(COMMANDS["report"].look_options()), ModelRequest):  # type: ignore[misc]
    beside: list[ModelRequest] = Field(
        [], max_length=MOST_MODELS, description="Models to set beside it."
    )
    same_rows: bool = Field(False, description="Fit all to the rows that are complete for all.")

    def look(self) -> dict[str, Any]:
        names = set(COMMANDS["report"].look_options())
        return dict(self.model_dump(include=names, exclude_none=True))


class ReportRequest(TablesRequest):
    format: ReportFormat = "html"


@contextmanager
def validating(field: str) -> Iterator[None]:
    """For a request that a field holds: its faults are answered as those of the body are."""
    try:
        yield
    except ValidationError as error:
        faults = [fault | {"loc": ("body", field, *fault["loc"])} for fault in error.errors()]
        raise RequestValidationError(faults) from None


class Problem(BaseModel):
    error: str
    option: str | None = Field(
        default=None, description="The field of the request that it is about."
    )
    offers: list[dict[str, Any]] | None = Field(
        default=None, description="Each `option` and `value` that the message proposes."
    )
