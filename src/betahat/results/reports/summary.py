"""The summary of a fit, as it is printed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from betahat.design.columns import Coefficient
from betahat.design.recipe import Recipe
from betahat.errors import Note
from betahat.inference.estimates import Estimates, coefficients
from betahat.inference.residuals import residual_statistics
from betahat.inference.statistics import statistics
from betahat.messages import Text
from betahat.model.model import Model
from betahat.tables import (
    Block,
    Cell,
    Column,
    Document,
    Fact,
    Facts,
    Notes,
    Number,
    Row,
    Table,
    count,
    estimate,
    margin,
    p_value,
    ratio,
    statistic,
    whole,
)

Format = Callable[[float], Number]

_STAR_LEVELS = (0.05, 0.01, 0.001)
FIT_FORMATS: dict[str, Format] = {
    "r_squared": ratio,
    "adj_r_squared": ratio,
    "sigma": estimate,
    "f_statistic": statistic,
    "f_p_value": p_value,
    "condition_number": statistic,
    "nobs": count,
    "df_model": whole,
    "df_resid": whole,
    "log_likelihood": statistic,
    "aic": statistic,
    "bic": statistic,
}
_RESIDUAL_FORMATS: dict[str, Format] = {
    "omnibus": statistic,
    "omnibus_p_value": p_value,
    "skew": statistic,
    "kurtosis": statistic,
    "jarque_bera": statistic,
    "jarque_bera_p_value": p_value,
    "durbin_watson": statistic,
}


def summary_document(
    model: Model, notes: Sequence[Note] | None = None, *, stars: bool = False
) -> Document:
    """`notes` take the place of the model's own."""
    blocks: list[Block] = [
        specification(model),
        coefficient_table(model, stars=stars),
        fit_facts(model),
        residual_facts(model),
        Notes(model.notes if notes is None else notes),
    ]
    return Document(Text("summary.title", response=model.formula.response.label), blocks)


def specification(model: Model) -> Facts:
    """What was fitted to what, and how."""
    rows = model.solution.nobs, model.tally.read
    return specification_of(model.design.recipe, model.data_name, *rows, kind_of_errors(model))


def specification_of(
    recipe: Recipe, data_name: str | None, used: int, read: int, errors: Text
) -> Facts:
    specified = _specified(recipe, data_name, used, read, errors)
    items = [Fact(Text(f"summary.{key}"), value, key=key) for key, value in specified]
    return Facts(items, key="specification")


def _specified(
    recipe: Recipe, data_name: str | None, used: int, read: int, errors: Text
) -> Iterator[tuple[str, Cell]]:
    formula, options = recipe.formula, recipe.options
    # Lines break at spaces only, so a long formula that was typed without any gets them.
    yield "formula", formula.text if max(map(len, formula.text.split())) <= 50 else formula.expanded
    if data_name:
        yield "data", data_name
    if options.where is not None:
        yield "where", options.where
    some_rows = Text("summary.some_rows", used=used, read=read)
    yield "rows", some_rows if used < read else Text("summary.all_rows", used=used)
    yield "method", Text("summary.ordinary" if options.weights is None else "summary.weighted")
    if options.weights is not None:
        yield "weights", Text("summary.precision_weights", column=options.weights)
    yield "errors", errors
    if options.standardize:
        yield "predictors", Text("summary.standardized")


def kind_of_errors(model: Model) -> Text:
    covariance = model.covariance
    match covariance.kind:
        case "classical":
            return Text("summary.classical")
        case "HAC":
            return Text("summary.newey_west", count=covariance.lags)
        case "cluster":
            column, clusters = model.options.cluster, covariance.clusters
            return Text("summary.clustered", column=column, clusters=clusters, df=covariance.df)
    return Text("summary.robust", kind=covariance.kind)


def coefficient_table(model: Model, *, stars: bool = False) -> Table:
    rows = [
        coefficient_row(coefficient, [coefficient.name, *cells.values()])
        for coefficient, cells in coefficient_cells(model, stars=stars)
    ]
    return Table(
        coefficient_columns(model.options.level),
        rows,
        title=Text("summary.coefficients"),
        footnotes=[star_legend()] if stars else [],
        key="coefficients",
    )


def coefficient_columns(level: float) -> list[Column]:
    interval = Text("summary.interval", level=_percent(level))
    return [
        Column(Text("summary.term"), key="term"),
        *(explained_column(key) for key in ("estimate", "std_error", "t_value", "p_value")),
        *(replace(explained_column(key), span=interval) for key in ("conf_low", "conf_high")),
    ]


def explained_column(key: str) -> Column:
    return Column(Text(f"summary.{key}"), help=Text(f"summary.help_{key}"), key=key)


def coefficient_cells(
    model: Model, *, stars: bool = False
) -> Iterator[tuple[Coefficient, dict[str, Number]]]:
    """Each coefficient with its numbers, by their names in JSON."""
    cells = estimate_cells(coefficients(model), stars=stars)
    return zip(model.design.coefficients, cells, strict=True)


def estimate_cells(estimates: Estimates, *, stars: bool = False) -> Iterator[dict[str, Number]]:
    for numbers in zip(*estimates.columns().values(), strict=True):
        b, error, t, p, low, high = map(float, numbers)
        yield {
            "estimate": Number(b, "estimate", stars=stars_for(p) if stars else 0),
            "std_error": margin(error),
            "t_value": statistic(t),
            "p_value": p_value(p),
            "conf_low": margin(low),
            "conf_high": margin(high),
        }


def coefficient_row(coefficient: Coefficient, cells: Sequence[Cell]) -> Row:
    term = coefficient.term.label if coefficient.term else coefficient.name
    return Row(cells, term=term, coefficient=coefficient.name)


def stars_for(p: float) -> int:
    return sum(p < level for level in _STAR_LEVELS)


def star_legend() -> Text:
    one, two, three = (Number(level, "threshold") for level in _STAR_LEVELS)
    return Text("summary.stars", one=one, two=two, three=three)


def level_percent(model: Model) -> str:
    return _percent(model.options.level)


def _percent(level: float) -> str:
    return f"{100 * level:.10g}"


def fit_facts(model: Model) -> Facts:
    title = Text("summary.fit" if model.formula.intercept else "summary.fit_against_zero")
    return Facts(_facts(statistics(model), FIT_FORMATS), title=title, key="statistics")


def residual_facts(model: Model) -> Facts:
    facts = _facts(residual_statistics(model), _RESIDUAL_FORMATS)
    return Facts(facts, title=Text("summary.residuals"), key="residuals")


def _facts(record: object, formats: dict[str, Format]) -> list[Fact]:
    return [
        Fact(Text(f"summary.{key}"), shown(getattr(record, key)), Text(f"summary.help_{key}"), key)
        for key, shown in formats.items()
    ]
