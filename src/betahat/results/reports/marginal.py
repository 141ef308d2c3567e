"""Average marginal effects as a table."""

from betahat.inference.marginal import MarginalEffects
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.inference import estimate_columns
from betahat.results.reports.labels import Labels, Level, column_name
from betahat.results.reports.outcome import outcome
from betahat.results.reports.summary import estimate_cells
from betahat.tables import TERM, Row, Table, explained, headed


def marginal_table(model: Model, found: MarginalEffects) -> Table:
    rows = []
    numbers = estimate_cells(found.estimates.columns())
    for source, levels, cells in zip(found.sources, found.contrasts, numbers, strict=True):
        name = source if isinstance(source, str) else source.label
        change = Text("marginal.per_unit")
        if levels:
            column = source if isinstance(source, str) else column_name(source)
            level, reference = (Level(each, column) for each in levels)
            change = Text("marginal.against", level=level, reference=reference)
        rows.append(Row([name, change, *cells.values()], term=name))
    _, *rest = estimate_columns(model, found.estimates, "estimate")
    columns = [
        TERM,
        headed("marginal.change", key="contrast"),
        explained("marginal.effect", key="estimate"),
        *rest,
    ]
    kind = model.estimate.mean_is(model.design)
    reading = [Text("marginal.reading", subject=outcome(model, Labels()))]
    if kind == "probability":
        reading.append(Text("marginal.points"))
    if model.formula.offsets:
        reading.append(Text("marginal.offsets"))
    return Table(columns, rows, title=Text("marginal.title"), footnotes=[reading], key="effects")
