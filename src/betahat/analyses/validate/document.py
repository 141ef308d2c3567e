"""A model's error on held-out rows, as it is printed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from betahat.analyses.validate.evaluation import Evaluation
from betahat.analyses.validate.figure import predicted_against_actual
from betahat.analyses.validate.scheme import Scheme
from betahat.analyses.validate.scores import Errors, Scores
from betahat.messages import Text
from betahat.plots import Figure
from betahat.results.reports.summary import level_percent, specification
from betahat.tables import (
    Column,
    Document,
    Fact,
    Facts,
    Notes,
    Paragraph,
    Picture,
    Row,
    Table,
    Words,
    count,
    estimate,
    percent,
    ratio,
    whole,
)

_MOST_SPLITS_LISTED = 20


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


def score_column(key: str) -> Column:
    return Column(Text(f"validation.{key}"), help=Text(f"validation.help_{key}"), key=key)


def scores_table(lines: Sequence[tuple[Words, Scores | Errors]], title: Words) -> Table:
    """A row for each label, the first of them stressed."""
    rows: list[Row] = []
    for label, found in lines:
        errors = found.errors if isinstance(found, Scores) else found
        numbers = estimate(errors.rmse), estimate(errors.mae), ratio(errors.r_squared)
        rows.append(Row([label, count(errors.count), *numbers], emphasis=not rows))
    columns = [Column(""), *map(score_column, ("scored", "rmse", "mae", "r_squared"))]
    return Table(columns, rows, title=title, key="scores")


def _findings(evaluation: Evaluation) -> Iterator[Text]:
    scores, error = evaluation.scores, evaluation.rmse_std_error
    if not scores.errors.count:
        yield Text("validation.nothing_predicted")
    elif scores.rmse < scores.baseline.rmse:
        yield Text("validation.beats_mean", share=percent(1 - scores.rmse / scores.baseline.rmse))
    else:
        yield Text("validation.no_better_than_mean")
    if spread := evaluation.spread:
        low, high = estimate(spread["rmse_low"]), estimate(spread["rmse_high"])
        yield Text("validation.spread", splits=spread["splits"], low=low, high=high)
    elif math.isfinite(error):
        low, high = estimate(max(scores.rmse - 2 * error, 0)), estimate(scores.rmse + 2 * error)
        key = "one_split" if evaluation.scheme.holdout is not None else "other_rows"
        yield Text(f"validation.{key}", low=low, high=high)
    if math.isfinite(evaluation.coverage):
        level = level_percent(evaluation.model)
        yield Text("validation.coverage", level=level, share=percent(evaluation.coverage))


def _splits_table(evaluation: Evaluation) -> Iterator[Table]:
    trials = evaluation.board.trials
    if not (evaluation.spread and len(trials) <= _MOST_SPLITS_LISTED):
        return
    rows = []
    for number, trial in enumerate(trials, 1):
        own = trial.scores[0]
        sizes = whole(number), count(trial.n_train), count(own.n_test)
        rows.append([*sizes, estimate(own.rmse), estimate(own.mae), ratio(own.r_squared)])
    columns = [
        *(Column(Text(f"validation.{key}"), key=key) for key in ("split", "n_train", "n_test")),
        *map(score_column, ("rmse", "mae", "r_squared")),
    ]
    yield Table(columns, rows, title=Text("validation.splits"), key="splits")
