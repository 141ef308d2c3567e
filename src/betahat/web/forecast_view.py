"""The form that asks for one prediction, and its answer."""

import betahat as bh
from betahat import tables
from betahat.formula import Call, Name
from betahat.messages import Language, Text
from betahat.model.model import Model as Fitted
from betahat.model.prediction import ranges
from betahat.results.prediction import Forecast
from betahat.web.overview import between, brief
from betahat.web.schemas import Model
from betahat.web.views import Json, view, words
from betahat.web.workspace import Opened

_MOST_LEVELS = 500


def inputs(opened: Opened, request: Model, language: Language) -> Json:
    model = opened.fit(request).model
    recipe, known, levels = model.design.recipe, ranges(model), _levels(model)
    described = {column.name: column for column in opened.call(bh.describe).table.columns}
    weights = [] if model.options.weights is None else [model.options.weights]
    found = []
    for name in dict.fromkeys([*recipe.predictors, *weights]):
        kind, spread = recipe.columns[name].kind, described[name].distribution
        entry: Json = {"name": name, "kind": kind, "levels": None, "range": None, "typical": ""}
        if counts := levels.get(name):
            listed = list(counts) if len(counts) <= _MOST_LEVELS else None
            entry |= {"levels": listed, "typical": max(counts, key=counts.__getitem__)}
        elif spread:
            low, high = (
                (known[name].low, known[name].high) if name in known else (spread.min, spread.max)
            )
            typical = brief(min(max(spread.median, low), high), kind)
            entry |= {"range": words(between(low, high, kind), language), "typical": typical}
        elif described[name].levels:
            entry["typical"] = described[name].levels[0][0]
        found.append(entry)
    return {"inputs": found}


def _levels(model: Fitted) -> dict[str, dict[str, int]]:
    """The training rows of each level, for the columns whose own cells are a factor's levels."""
    found = {}
    for variable in model.design.recipe.factors:
        cells = variable.expression
        if isinstance(cells, Call) and cells.function == "C":
            cells = cells.operands[0]
        if isinstance(cells, Name):
            found[cells.name] = dict(model.design.learned.levels[variable.code])
    return found


def forecast_view(forecast: Forecast, language: Language) -> Json:
    """The table, and its first row in large, with the response's own units before the model's."""
    model, columns = forecast.predictions.model, forecast.columns
    response = model.formula.response
    scales = {"original_": response.expression.columns[0], "": response.label}
    level = f"{100 * model.options.level:.10g}"
    headline = []
    for prefix, label in scales.items():
        if f"{prefix}prediction" in columns:
            value, low, high = (
                tables.estimate(float(columns[prefix + key][0]))
                for key in ("prediction", "lower", "upper")
            )
            interval = Text("web.interval", level=level, low=low, high=high)
            headline.append(
                {
                    "label": Text("web.predicted", response=label).render(language),
                    "value": words(value, language),
                    "interval": words(interval, language) if low.exists else None,
                }
            )
    return {"view": view(forecast.document(), language), "headline": headline}
