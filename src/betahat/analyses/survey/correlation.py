"""The correlation table: a lower triangle with stars, means, standard deviations and alphas."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtr

from betahat import tables
from betahat.analyses.survey.moments import PairMoments
from betahat.analyses.survey.reliability import alpha, complete_items, item_notes, reversal_legend
from betahat.analyses.survey.result import Findings
from betahat.analyses.survey.sample import Measure, SurveySample, items_of
from betahat.errors import DataError, Note, OptionError
from betahat.messages import Text, some
from betahat.numerics.arrays import Matrix
from betahat.passes.engine import Dataset
from betahat.results.reports.summary import star_legend, stars_for
from betahat.tables import Cell, Number, Paragraph, Symbol, Table, Words


def correlate(
    data: Dataset, measures: Sequence[Measure], where: str | None, method: str, listwise: bool
) -> Findings:
    if len(measures) < 2:
        raise OptionError(Text("survey.needs_two"))
    sample = SurveySample.of(data, measures, where, complete=range(len(measures) * listwise))
    moments = PairMoments.of(sample)
    moments = moments.of_ranks(sample) if method == "spearman" else moments
    r, counts, notes = moments.correlations, moments.counts, sample.notes(moments.tally)
    with np.errstate(all="ignore"):
        p = 2 * stdtr(counts - 2, -np.abs(r) * np.sqrt((counts - 2) / ((1 - r) * (1 + r))))
    columns: list[dict[str, Any]] = []
    for i, measure in enumerate(measures):
        spread = {"nobs": int(counts[i, i]), "mean": moments.means[i], "std": moments.stds[i]}
        columns.append({"column": measure.name, **spread, "alpha": np.nan})
        # A scale has a score even where its items are too few or too alike for an alpha.
        with suppress(DataError):
            if items := items_of(measure.name, data.source):
                own = complete_items(data, items, where)[1]
                columns[-1]["alpha"] = alpha(own.covariances)
                notes += list(item_notes(items, own, notes))
    names = [measure.name for measure in measures]
    pairs: list[dict[str, Any]] = [
        {
            "first": names[i],
            "second": names[j],
            "r": r[i, j],
            "p_value": p[i, j],
            "nobs": int(counts[i, j]),
        }
        for i, j in combinations(range(len(names)), 2)
    ]
    if absent := [each for each in pairs if np.isnan(each["r"])]:
        listed = [Text("survey.pair", **each) for each in absent]
        notes.append(Note("no_correlation", Text("survey.no_correlation", pairs=some(listed))))
    fewest, most = (tables.count(f(each["nobs"] for each in pairs)) for f in (min, max))
    size = {"N": Symbol("N"), "nobs": fewest, "most": most}
    said = [
        Text(f"survey.method_{method}"),
        Text("survey.nobs" if fewest == most else "survey.pairwise", **size),
        *reversal_legend(measures),
    ]
    blocks = [*_strongest(pairs, method), _triangle(measures, columns, r, p, said)]
    values = {"method": method, "columns": columns, "pairs": pairs}
    return Findings(Text("survey.correlations"), values, blocks, notes)


def _strongest(pairs: Sequence[Mapping[str, Any]], method: str) -> list[tables.Block]:
    tested = [each for each in pairs if not np.isnan(each["p_value"])]
    if not tested:
        return []
    pair = max(tested, key=lambda each: abs(each["r"]))
    said = {
        "pair": Text("survey.pair", **pair),
        "symbol": Symbol("r" if method == "pearson" else "ρ"),
        "r": tables.ratio(pair["r"]),
        "p": tables.p_clause(pair["p_value"]),
        "count": sum(each["p_value"] < 0.05 for each in tested),
        "pairs": len(tested),
    }
    return [Paragraph(Text("survey.strongest" if len(tested) > 1 else "survey.one_pair", **said))]


def _triangle(
    measures: Sequence[Measure],
    columns: Sequence[Mapping[str, Any]],
    r: Matrix,
    p: Matrix,
    said: Sequence[Text],
) -> Table:
    has_alpha, rows = any(not np.isnan(each["alpha"]) for each in columns), []
    for i, (measure, each) in enumerate(zip(measures, columns, strict=True)):
        cells: list[Cell] = [Text("survey.numbered", number=i + 1, name=measure.shown)]
        cells += [tables.estimate(each["mean"]), tables.estimate(each["std"])]
        cells += [None if np.isnan(each["alpha"]) else tables.ratio(each["alpha"])] * has_alpha
        cells += [Number(r[i, j], "ratio", stars=stars_for(float(p[i, j]))) for j in range(i)]
        rows.append([*cells, *[tables.ratio(None)] * (i + 1 < len(measures))])
    headers: list[Words] = [Text("paper.variable"), Symbol("M"), Symbol("SD"), *"α" * has_alpha]
    return Table(
        [*headers, *map(str, range(1, len(rows)))],
        rows,
        title=Text("survey.correlations_title"),
        footnotes=[[*said, *[Text("survey.alpha_legend")] * has_alpha], star_legend()],
        key="correlations",
    )
