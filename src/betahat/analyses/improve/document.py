"""An improved model as it is printed: the steps, what the search is worth, and the fit."""

import math
from collections.abc import Iterator, Sequence

from betahat.analyses.improve.search import AppliedChange
from betahat.analyses.select.validation import SearchValidation
from betahat.analyses.validate.document import measure_name, scheme_fact, scores_table
from betahat.analyses.validate.scores import measure_of
from betahat.errors import Note
from betahat.messages import Text
from betahat.model.model import Model
from betahat.results.reports.summary import summary_document
from betahat.tables import (
    Block,
    Cell,
    Document,
    Fact,
    Facts,
    Paragraph,
    Table,
    TableColumn,
    estimate,
    percent,
    whole,
)


def improvement_document(
    start: Model,
    steps: Sequence[AppliedChange],
    validation: SearchValidation | None,
    model: Model,
    notes: Sequence[Note],
) -> Document:
    facts = [Fact(Text("improve.start"), start.formula.text, key="formula")]
    if validation:
        facts.append(scheme_fact(validation.scheme, len(validation.held_out.splits)))
    blocks: list[Block] = [
        Facts(facts, key="search"),
        _steps_table(start, steps) if steps else Paragraph(Text("improve.nothing")),
        *(_worth(validation) if validation else ()),
        *summary_document(model, notes).blocks,
    ]
    return Document(Text("improve.title", response=start.formula.response.label), blocks)


def _steps_table(start: Model, steps: Sequence[AppliedChange]) -> Table:
    rows: list[list[Cell]] = [
        [whole(0), Text("improve.start"), estimate(steps[0].difference.before), None]
    ]
    for number, step in enumerate(steps, 1):
        found, reason = step.difference, step.change.candidate.reason
        gain = percent(1 - found.after / found.before)
        rows.append([whole(number), reason, estimate(found.after), gain])
    columns = [
        TableColumn(Text("selection.step"), key="step"),
        TableColumn(Text("improve.change"), key="reason"),
        TableColumn(measure_name(measure_of(start.estimate)), key="score"),
        TableColumn(Text("improve.gain"), key="gain"),
    ]
    footnotes = [Text("improve.steps_reading")]
    return Table(columns, rows, title=Text("improve.steps"), footnotes=footnotes, key="steps")


def _worth(validation: SearchValidation) -> Iterator[Block]:
    searched, first = validation.held_out.scores
    lines = [
        (Text("improve.searched"), searched.errors),
        (Text("improve.start"), first.errors),
        (Text("validation.baseline"), first.baseline),
    ]
    yield scores_table(lines, Text("selection.trial_folds"))
    if (found := validation.difference) and math.isfinite(found.change):
        before, after = estimate(found.before), estimate(found.after)
        yield Paragraph(Text(f"improve.{found.verdict}", before=before, after=after))
