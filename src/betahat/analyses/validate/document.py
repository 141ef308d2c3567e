"""A model's error on held-out rows, as it is printed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from betahat.analyses.validate.evaluation import Evaluation
from betahat.analyses.validate.parts import ScoredPart
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Errors
from betahat.messages import Text
from betahat.model.estimator import overridable
from betahat.plots import Axis, Figure, Panel, Points, Rule
from betahat.results.reports.labels import Level
from betahat.results.reports.summary import level_percent, specification
from betahat.tables import (
    Cell,
    Document,
    Fact,
    Facts,
    Notes,
    Paragraph,
    Picture,
    Row,
    Table,
    TableColumn,
    Words,
    count,
    estimate,
    explained,
    headed,
    percent,
    ratio,
    whole,
)

_MOST_SPLITS_LISTED, _MOST_PARTS_LISTED = 20, 100
_RATIOS = ("r_squared", "auc")


def validation_document(evaluation: Evaluation) -> Document:
    def figure() -> Figure:
        return replace(predicted_against_actual(evaluation), title="")

    model, scores = evaluation.model, evaluation.scores
    facts = [*specification(model).facts, scheme_fact(evaluation.scheme, evaluation.split_count)]
    is_holdout = evaluation.scheme.holdout is not None
    lines: list[tuple[Words, Errors]] = [
        (Text("validation.held_out"), scores.errors),
        (Text("validation.training" if is_holdout else "validation.all_rows"), evaluation.training),
        (Text("validation.baseline"), scores.baseline),
    ]
    if scores.original is not None:
        lines.insert(1, (Text("validation.original"), scores.original))
    return Document(
        Text("validation.title", response=model.formula.response.label),
        [
            Facts(facts, key="specification"),
            scores_table(lines, Text("validation.scores")),
            Paragraph(list(_findings(evaluation)), listed=True),
            *_parts_tables(evaluation),
            *_splits_table(evaluation),
            Notes(evaluation.notes),
            Picture(figure, Text("validation.plot")),
        ],
    )


def scheme_fact(scheme: Scheme, splits: int) -> Fact:
    kind = "folds" if scheme.holdout is None else "holdout"
    key = f"{scheme.name}_{kind}" if scheme.column is not None else scheme.name
    values = {"splits": splits, "share": percent(scheme.holdout), "column": scheme.column}
    text = Text(f"validation.scheme_{key.replace('repeated', 'holdout')}", **values)
    if scheme.holdout is not None and splits > 1:
        text = Text("validation.repeated", scheme=text, splits=splits)
    if scheme.used_seed is not None:
        text = Text("validation.seeded", scheme=text, seed=scheme.used_seed)
    return Fact(Text("validation.scheme"), text, key="scheme")


def score_column(key: str) -> TableColumn:
    return explained(f"validation.{key}")


def score_cells(errors: Errors, keys: Iterable[str]) -> list[Cell]:
    return [(ratio if key in _RATIOS else estimate)(errors[key]) for key in keys]


def scores_table(lines: Sequence[tuple[Words, Errors]], title: Words) -> Table:
    """A row for each label, the first of them stressed."""
    keys = dict.fromkeys(key for _, errors in lines for key in errors.content())
    rows = [
        Row([label, count(errors.count), *score_cells(errors, keys)], emphasis=not i)
        for i, (label, errors) in enumerate(lines)
    ]
    columns = [TableColumn(""), *map(score_column, ("scored", *keys))]
    return Table(columns, rows, title=title, key="scores")


def measure_name(measure: str) -> Text:
    """As it stands within a sentence."""
    return Text(f"validation.the_{measure}")


def _findings(evaluation: Evaluation) -> Iterator[Text]:
    scores, error, key = evaluation.scores, evaluation.std_error, evaluation.held_out.measure
    value, baseline, measure = scores.errors.value, scores.baseline.value, measure_name(key)
    if not scores.errors.count:
        yield Text("validation.nothing_predicted")
    elif value < baseline:
        yield Text("validation.beats_mean", measure=measure, share=percent(1 - value / baseline))
    else:
        yield Text("validation.no_better_than_mean")
    if spread := evaluation.spread:
        low, high = estimate(spread[f"{key}_low"]), estimate(spread[f"{key}_high"])
        splits = spread["splits"]
        yield Text("validation.spread", measure=measure, splits=splits, low=low, high=high)
    elif math.isfinite(error):
        low, high = estimate(max(value - 2 * error, 0)), estimate(value + 2 * error)
        case = "one_split" if evaluation.scheme.holdout is not None else "other_rows"
        yield Text(f"validation.{case}", measure=measure, low=low, high=high)
    if math.isfinite(evaluation.coverage):
        level = level_percent(evaluation.model)
        yield Text("validation.coverage", level=level, share=percent(evaluation.coverage))
    worst = evaluation.worst
    if (least := worst.least_covered) and least.coverage < evaluation.model.options.level:
        said = {"share": percent(least.coverage), "count": least.intervals}
        case = "undercovered" if worst.is_beyond_chance else "least_covered"
        yield Text(f"validation.{case}", part=_where(least), **said)
    if largest := worst.largest_error:
        size, part = estimate(largest.content(key)[key]), _where(largest)
        yield Text(
            "validation.largest_error", measure=measure, part=part, size=size, count=largest.count
        )


def _where(part: ScoredPart) -> Text:
    key = "part_gap" if part.value is None else "part"
    return Text(f"validation.{key}", column=part.column, value=Level(part.value or "", part.column))


def _parts_tables(evaluation: Evaluation) -> Iterator[Table]:
    measure, worst = evaluation.held_out.measure, evaluation.worst
    has_coverage = math.isfinite(evaluation.coverage)
    for name, group in groupby(evaluation.parts, lambda part: part.column):
        parts, keys, rows = list(group), (measure, "mae", "bias"), []
        largest = set(sorted(parts, key=lambda part: -part.count)[:_MOST_PARTS_LISTED])
        for part in filter(largest.__contains__, parts):
            label = Text("validation.gap") if part.value is None else Level(part.value, name)
            errors = (estimate(part.content(measure)[key]) for key in keys)
            cells = [label, count(part.count), *errors, *[percent(part.coverage)] * has_coverage]
            rows.append(Row(cells, emphasis=worst.is_beyond_chance and part == worst.least_covered))
        columns = map(score_column, ("scored", *keys, *["covered"] * has_coverage))
        left_out = Text("validation.parts_listed", shown=len(rows), total=len(parts))
        title, footnotes = Text("validation.by", column=name), [left_out] * (len(rows) < len(parts))
        yield Table(
            [TableColumn(name), *columns], rows, title=title, footnotes=footnotes, key="parts"
        )


def _splits_table(evaluation: Evaluation) -> Iterator[Table]:
    splits, keys = evaluation.held_out.splits, evaluation.training.content()
    if not (evaluation.spread and len(splits) <= _MOST_SPLITS_LISTED):
        return
    rows = []
    for number, split in enumerate(splits, 1):
        own = split.scores[0]
        sizes = whole(number), count(split.n_train), count(own.n_test)
        rows.append([*sizes, *score_cells(own.errors, keys)])
    sized = (headed(f"validation.{key}") for key in ("split", "n_train", "n_test"))
    columns = [*sized, *map(score_column, keys)]
    yield Table(columns, rows, title=Text("validation.splits"), key="splits")


@overridable("validate")
def predicted_against_actual(evaluation: Evaluation) -> Figure:
    cloud, model = evaluation.held_out.cloud, evaluation.model
    assert cloud is not None
    response = model.formula.response.label
    rows = model.training_rows.source.row_labels(cloud.positions)
    panel = Panel(
        Axis(Text("validation.actual", response=response)),
        Axis(Text("validation.predicted", response=response)),
        [Rule(slope=1), Points(cloud.y, cloud.x, rows)],
    )
    captions = [Text("validation.plot_caption")]
    if (evaluation.scheme.repeats or 1) > 1:
        captions.append(Text("validation.plot_first_repeat"))
    if cloud.is_thinned:
        captions.append(Text("validation.plot_thinned", shown=len(cloud.x), total=cloud.count))
    return Figure([panel], Text("validation.plot"), captions)
