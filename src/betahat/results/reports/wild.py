"""The wild cluster bootstrap as a table."""

from collections.abc import Mapping

from betahat.inference.wild import WildBootstrap
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Vector
from betahat.results.reports.summary import coefficient_row, estimate_cells, headings
from betahat.tables import TERM, Table


def wild_table(model: Model, found: WildBootstrap, numbers: Mapping[str, Vector]) -> Table:
    coefficients = [model.design.coefficients[place] for place in found.places]
    rows = [
        coefficient_row(coefficient, [coefficient.name, *cells.values()])
        for coefficient, cells in zip(coefficients, estimate_cells(numbers), strict=True)
    ]
    kind, key = Text(f"clustering.{found.multipliers}"), "all" if found.is_complete else "some"
    said = [
        Text(f"clustering.{key}_resamples", count=found.resamples, cluster=found.cluster, kind=kind)
    ]
    if model.formula.instruments or not (
        model.estimate.has_normal_errors and model.estimate.link.is_identity
    ):
        said.append(Text("clustering.of_scores"))
    columns = [
        TERM,
        *headings(numbers, model.options.level),
    ]
    return Table(columns, rows, title=Text("clustering.title"), footnotes=[said], key="bootstrap")
