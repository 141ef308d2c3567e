"""Cronbach's alpha, and how each item bears on it."""

from collections.abc import Iterator, Sequence

import numpy as np

from betahat import tables
from betahat.analyses.survey.moments import PairMoments
from betahat.analyses.survey.result import Findings
from betahat.analyses.survey.sample import Measure, SurveySample
from betahat.errors import DataError, Note, OptionError
from betahat.formula.expressions import literal
from betahat.messages import Text, some
from betahat.numerics.arrays import Matrix
from betahat.passes.engine import Dataset
from betahat.results.reports.appendix import Advice
from betahat.tables import Paragraph, Row, Symbol, Table


def complete_items(
    data: Dataset, items: Sequence[Measure], where: str | None
) -> tuple[SurveySample, PairMoments]:
    if len(items) < 2:
        raise OptionError(Text("survey.needs_two"))
    sample = SurveySample.of(data, items, where, complete=range(len(items)))
    moments = PairMoments.of(sample)
    pairs = zip(items, moments.ranges, strict=True)
    if constant := [item.name for item, ends in pairs if ends.low == ends.high]:
        raise DataError(Text("survey.constant_items", items=some(constant)))
    return sample, moments


def alpha(covariance: Matrix) -> float:
    return _alpha(len(covariance), covariance.trace(), covariance.sum())


def _alpha(items: int, variances: float, total: float) -> float:
    """From the sum of the items' variances and the variance of their sum."""
    # Items that add up to a constant leave only rounding in `total`.
    if items < 2 or total <= 1e-12 * variances:
        return np.nan
    return float(items / (items - 1) * (1 - variances / total))


def reliability(data: Dataset, items: Sequence[Measure], where: str | None, scale: str) -> Findings:
    sample, moments = complete_items(data, items, where)
    covariance, rows = moments.covariances, []
    for i, item in enumerate(items):
        others = np.arange(len(items)) != i
        variances, total = covariance.diagonal()[others].sum(), others @ covariance @ others
        rest = np.sqrt(total) if total > 1e-12 * variances else np.nan
        rows.append(
            {
                "item": item.name,
                "mean": moments.means[i],
                "std": moments.stds[i],
                "item_total": covariance[i, others].sum() / (moments.stds[i] * rest),
                "alpha_if_deleted": _alpha(len(items) - 1, variances, total),
            }
        )
    nobs, found = moments.tally.used, alpha(covariance)
    standardized = alpha(moments.correlations)
    formats = tables.estimate, tables.estimate, tables.ratio, tables.ratio
    lines = [
        Row([item.shown, *(f(v) for f, v in zip(formats, [*row.values()][1:], strict=True))])
        for item, row in zip(items, rows, strict=True)
    ]
    said = {"alpha": tables.ratio(found), "count": len(items), "scale": scale}
    counted = {"N": Symbol("N"), "nobs": tables.count(nobs)}
    whole = Text("survey.alpha_note", standardized=tables.ratio(standardized), **counted, **said)
    title = (
        Text("survey.reliability_of", scale=scale) if scale else Text("survey.reliability_title")
    )
    headers = [Text("survey.item_total"), Text("survey.alpha_if_deleted")]
    sentence = Text("survey.scale_alpha_was" if scale else "survey.alpha_was", **said)
    blocks: list[tables.Block] = [
        Paragraph(Text("survey.no_alpha") if np.isnan(found) else sentence),
        Table(
            [Text("survey.item"), Symbol("M"), Symbol("SD"), *headers],
            lines,
            title=title,
            footnotes=[[whole, *reversal_legend(items)]],
            key="items",
        ),
    ]
    values = {"nobs": nobs, "alpha": found, "standardized_alpha": standardized, "items": rows}
    notes = sample.notes(moments.tally)
    notes += list(item_notes(items, moments, notes))
    return Findings(title if scale else Text("survey.reliability"), values, blocks, notes)


def reversal_legend(items: Sequence[Measure]) -> list[Text]:
    return [Text("survey.reversed_legend")] if any(item.is_reversed for item in items) else []


def item_notes(
    items: Sequence[Measure], moments: PairMoments, of_reading: Sequence[Note]
) -> Iterator[Note]:
    """An item runs against the rest if most others have the other sign on the first component.

    Beside a code such as 99 among the answers, neither signs nor ends can be judged.
    """
    coded = {name for note in of_reading if note.code == "gap_code" for name in note.about}
    if any(coded.intersection(item.expression.columns) for item in items):
        return
    first = np.linalg.eigh(moments.correlations)[1][:, -1]
    first *= np.sign(np.sign(first).sum() + np.sign(first[0]) / 2)
    low, high = np.array([(ends.low, ends.high) for ends in moments.ranges]).T
    widths = np.sort(high - low)
    is_wide = high - low > 2 * widths[(len(widths) - 1) // 2] + 2
    against = [item for item, sign in zip(items, first, strict=True) if sign < -1e-8]
    if names := tuple(item.name for item in against if item.is_reversed):
        yield Advice("item_against", Text("survey.reversed_against", items=some(names)), names)
    if plain := [item for item in against if not item.is_reversed]:
        ends = literal(float(low[~is_wide].min())), literal(float(high[~is_wide].max()))
        names, mended = tuple(i.name for i in plain), plain[0].expression.code
        said = {"items": some(names), "mended": f"reverse({mended}, {', '.join(ends)})"}
        yield Note("item_against", Text("survey.against", **said), names)
    if names := tuple(item.name for item, wide in zip(items, is_wide, strict=True) if wide):
        yield Note("item_range", Text("survey.wide_items", items=some(names)), names)
