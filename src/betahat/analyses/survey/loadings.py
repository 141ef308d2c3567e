"""Principal components of the items' correlations, rotated by varimax, with KMO and Bartlett."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import chdtrc

from betahat import tables
from betahat.analyses.survey.reliability import complete_items, reversal_legend
from betahat.analyses.survey.result import Findings
from betahat.analyses.survey.sample import Measure
from betahat.errors import Note, OptionError
from betahat.messages import Text, some
from betahat.numerics.arrays import Matrix, Vector
from betahat.passes.engine import Dataset
from betahat.tables import Block, Cell, Paragraph, Row, Symbol, Table, TableColumn

SALIENT = 0.4
"""The size from which a loading ties an item to a component."""
_ZERO = 1e-10
_SWEEPS = 500


def loadings(
    data: Dataset, items: Sequence[Measure], where: str | None, components: int | None
) -> Findings:
    sample, moments = complete_items(data, items, where)
    correlations, nobs, size = moments.correlations, moments.tally.used, len(items)
    eigenvalues, vectors = (np.flip(each, -1) for each in np.linalg.eigh(correlations))
    rank = int(np.sum(eigenvalues > _ZERO))
    count = components or max(int(np.sum(eigenvalues > 1 + _ZERO)), 1)
    if count > rank:
        raise OptionError(Text("survey.too_many_components", count=count, most=rank))
    rotated = varimax(vectors[:, :count] * np.sqrt(eigenvalues[:count]))
    rotated = rotated[:, np.argsort(-np.sum(rotated**2, axis=0), kind="stable")]
    rotated *= np.where(rotated.sum(axis=0) < 0, -1, 1)
    variances, notes = np.sum(rotated**2, axis=0), sample.notes(moments.tally)

    kmo, own_kmo, chi_square = np.nan, np.full(size, np.nan), np.nan
    if rank == size:
        kmo, own_kmo = sampling_adequacy(correlations)
        chi_square = (nobs - 1 - (2 * size + 5) / 6) * abs(np.log(eigenvalues).sum())
    else:
        notes.append(Note("singular_correlations", Text("survey.singular")))
    df = size * (size - 1) // 2
    values = {
        "nobs": nobs,
        "kmo": kmo,
        "bartlett_chi_square": chi_square,
        "bartlett_df": df,
        "bartlett_p_value": chdtrc(df, chi_square),
        "eigenvalues": eigenvalues.clip(0),
        "items": [
            {"item": item.name, "communality": own @ own, "kmo": adequacy, "loadings": own}
            for item, own, adequacy in zip(items, rotated, own_kmo, strict=True)
        ],
        "components": [
            {"eigenvalue": root, "variance": own, "share": own / size, "cumulative": total / size}
            for root, own, total in zip(eigenvalues, variances, variances.cumsum(), strict=False)
        ],
    }
    notes += _unclear(items, rotated)
    return Findings(Text("survey.loadings"), values, _blocks(items, rotated, values), notes)


def varimax(loadings: Matrix) -> Matrix:
    """Kaiser's (1958) rotation of one plane after another, with each row scaled to length 1."""
    lengths = np.linalg.norm(loadings, axis=1)
    columns = loadings.T / np.where(lengths > _ZERO, lengths, np.inf)
    for _ in range(_SWEEPS):
        largest = 0.0
        for i, j in combinations(range(len(columns)), 2):
            plane = columns[i] + 1j * columns[j]
            squares = plane * plane
            criterion = squares @ squares - squares.sum() ** 2 / len(plane)
            angle = float(np.angle(criterion)) / 4 if abs(criterion) > _ZERO else 0.0
            plane *= np.exp(-1j * angle)
            columns[i], columns[j], largest = plane.real, plane.imag, max(largest, abs(angle))
        if largest < _ZERO:
            break
    return np.asarray(columns * lengths).T


def sampling_adequacy(correlations: Matrix) -> tuple[float, Vector]:
    """Kaiser, Meyer and Olkin's measure, of all items and of each."""
    inverse, others = np.linalg.inv(correlations), 1 - np.eye(len(correlations))
    partial = np.sum(others * inverse**2 / np.outer(inverse.diagonal(), inverse.diagonal()), axis=0)
    plain = np.sum(others * correlations**2, axis=0)
    with np.errstate(invalid="ignore"):
        return plain.sum() / (plain + partial).sum(), plain / (plain + partial)


def _unclear(items: Sequence[Measure], rotated: Matrix) -> Iterator[Note]:
    salient = np.sum(np.abs(rotated) >= SALIENT, axis=1)
    for code, found in (("weak_loading", salient == 0), ("cross_loading", salient > 1)):
        if names := tuple(items[i].name for i in np.flatnonzero(found).tolist()):
            text = Text(f"survey.{code}", items=some(names), size=tables.ratio(SALIENT))
            yield Note(code, text, names)


def _blocks(items: Sequence[Measure], rotated: Matrix, values: Mapping[str, Any]) -> list[Block]:
    """Items stand under the component on which they load most, from the largest loading."""
    main, rows = np.abs(rotated).argmax(axis=1), list[Row]()
    for component in range(count := rotated.shape[1]):
        own = sorted(
            np.flatnonzero(main == component).tolist(), key=lambda i: -abs(rotated[i, component])
        )
        for i in own:
            numbers = [*rotated[i], values["items"][i]["communality"]]
            cells: list[Cell] = [items[i].shown, *map(tables.ratio, numbers)]
            rows.append(Row(cells, rule=bool(rows) and i == own[0]))
    below = {"variance": tables.statistic, "share": tables.percent, "cumulative": tables.percent}
    for key, number in below.items():
        cells = [Text(f"survey.{key}"), *(number(each[key]) for each in values["components"])]
        rows.append(Row(cells, rule=key == "variance"))
    said = {
        "N": Symbol("N"),
        "nobs": tables.count(values["nobs"]),
        "kmo": tables.ratio(values["kmo"]),
        "chi_square": tables.statistic(values["bartlett_chi_square"]),
        "df": values["bartlett_df"],
        "p": tables.p_clause(values["bartlett_p_value"]),
        "count": count,
        "share": tables.percent(values["components"][-1]["cumulative"]),
    }
    adequacy = [] if np.isnan(values["kmo"]) else [Text("survey.adequacy", **said)]
    method = Text("survey.rotated" if count > 1 else "survey.unrotated", **said)
    columns = [TableColumn(str(i + 1), span=Text("survey.component")) for i in range(count)]
    table = Table(
        [Text("survey.item"), *columns, Text("survey.communality")],
        rows,
        title=Text("survey.loadings_title"),
        footnotes=[[method, *adequacy, *reversal_legend(items)]],
        key="items",
    )
    return [Paragraph(Text("survey.extracted", **said)), table]
