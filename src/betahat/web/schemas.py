"""What a request may say. No field names a path, an engine or a scheduler, and no other is taken.

Only types are checked here: the library refuses a value, in the words that the command uses.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from betahat.analyses.select import CRITERIA, METHODS
from betahat.design.options import COVARIANCES, MISSING
from betahat.results.figures.kinds import KINDS
from betahat.tables import Style

MOST_MODELS = 20
MOST_TYPED_ROWS = 10_000

# A length makes pydantic refuse half of a surrogate pair, which nothing below could encode.
Name = Annotated[str, Field(max_length=10_000)]
FormulaText = Annotated[str, Field(max_length=1_000_000, examples=["count ~ C(hour) + rain"])]
Whole = Annotated[int, Field(ge=-(2**53), le=2**53)]


def one_of(*choices: str) -> Any:
    return Field(
        default=None, max_length=100, examples=list(choices), description=", ".join(choices)
    )


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def _given(self, group: type[BaseModel], without: type[BaseModel]) -> dict[str, Any]:
        names = group.model_fields.keys() - without.model_fields.keys()
        return self.model_dump(include=names, exclude_none=True)


class ReadingOptions(Strict):
    """How a file is read. What is left out is found from the file."""

    encoding: Name | None = None
    separator: Name | None = None
    decimal: str | None = one_of(".", ",")
    sheet: Name | Whole | None = None
    case: str | None = one_of("merge", "keep")
    na: list[Name] | None = Field(default=None, max_length=100)
    dates: str | None = one_of("ymd", "dmy", "mdy")
    codes: list[Name] | None = Field(default=None, max_length=100)

    def reading(self) -> dict[str, Any]:
        return {k: v for k, v in self._given(ReadingOptions, Strict).items() if v != []}


class FitOptions(ReadingOptions):
    weights: Name | None = None
    vcov: str | None = one_of(*COVARIANCES)
    lags: Whole | None = None
    cluster: Name | None = None
    missing: str | None = one_of(*MISSING)
    standardize: bool | None = None
    level: float | None = Field(default=None, examples=[0.95])
    where: FormulaText | None = Field(default=None, examples=["hour >= 6"])

    def options(self) -> dict[str, Any]:
        return self._given(FitOptions, ReadingOptions)


class Model(FitOptions):
    formula: FormulaText
    selected: bool | None = Field(
        default=None, description="The terms came from a search on this data."
    )

    def own(self) -> dict[str, Any]:
        """The options that a subclass adds."""
        return self._given(type(self), Model)


class RowsRequest(FitOptions):
    formula: FormulaText | None = None


class CheckRequest(Model):
    anova_type: Whole | None = None


class AnovaRequest(Model):
    type: Whole | None = None


class TermRequest(Model):
    term: Name
    by: Name | None = None


class SelectRequest(Model):
    method: str | None = one_of(*METHODS)
    criterion: str | None = one_of(*CRITERIA)
    keep: list[Name] | None = None
    enter: float | None = None
    remove: float | None = None
    folds: Whole | None = None
    holdout: float | None = None
    seed: Whole | None = None
    stability: Whole | None = None


class Split(Strict):
    folds: Whole | Literal["loo"] | None = None
    seed: Whole | None = None
    group: Name | None = None
    time: Name | None = None

    def split(self) -> dict[str, Any]:
        return self._given(Split, Strict)


class ValidateRequest(Model, Split):
    holdout: float | None = None
    repeats: Whole | None = None


class SuggestRequest(Model, Split):
    pass


class CompareRequest(FitOptions, Split):
    formulas: list[FormulaText] = Field(max_length=MOST_MODELS + 1)


class PlotRequest(Model):
    kind: Name = Field(examples=list(KINDS), description=", ".join(KINDS))
    terms: list[Name] | None = None


class PredictionOptions(Model):
    interval: str | None = one_of("prediction", "confidence")


class PredictRequest(PredictionOptions):
    rows: list[dict[Name, Name | bool | Whole | float | None]] = Field(
        min_length=1, max_length=MOST_TYPED_ROWS, examples=[[{"hour": 8, "rain": 0}]]
    )


class TablesRequest(Model):
    style: Style = "summary"
    digits: Whole | None = None
    stars: bool = False
    labels: dict[Name, Name] | None = None
    beside: list[Model] = Field([], max_length=MOST_MODELS, description="Models to set beside it.")


class ReportRequest(TablesRequest):
    format: Literal["html", "docx", "xlsx", "tex", "md", "png", "svg", "pdf"] = "html"


class Analysis(Strict):
    """What the page needs to bring an analysis back. The server only keeps it."""

    formula: FormulaText
    outline: dict[str, Any]
    forms: list[dict[str, Any]]
    options: dict[str, Any]
    choices: dict[str, Any]
    selected: FormulaText | None = None


class Problem(BaseModel):
    error: str
    option: str | None = Field(
        default=None, description="The field of the request that it is about."
    )
