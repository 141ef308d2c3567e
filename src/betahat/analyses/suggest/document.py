"""Suggested changes to a formula, as they are printed."""

from betahat.analyses.suggest.suggestion import SuggestedChanges
from betahat.analyses.validate.document import measure_name, scheme_fact
from betahat.messages import Text
from betahat.results.reports.summary import specification
from betahat.tables import Block, Code, Document, Fact, Facts, Notes, Paragraph, estimate, percent

_MOST_SHOWN = 6


def suggestion_document(changes: SuggestedChanges) -> Document:
    key, value = changes.held_out.measure, changes.held_out.scores[0].errors.value
    error = Fact(Text(f"suggest.{key}"), estimate(value), Text(f"validation.help_{key}"))
    facts = [
        *specification(changes.model).facts,
        scheme_fact(changes.scheme, len(changes.held_out.splits)),
        error,
    ]
    blocks: list[Block] = [Facts(facts, key="specification")]
    for number, suggestion in enumerate(changes.suggestions[:_MOST_SHOWN], 1):
        found, candidate = suggestion.difference, suggestion.candidate
        gain = Text(
            "suggest.gain",
            measure=measure_name(key),
            before=estimate(found.before),
            after=estimate(found.after),
            share=percent(1 - suggestion.ratio),
        )
        blocks += [Paragraph([f"({number})", candidate.reason, gain]), Code(candidate.formula)]
    if smaller := changes.suggestions[_MOST_SHOWN:]:
        subjects = [":".join(suggestion.candidate.columns) for suggestion in smaller]
        blocks.append(Paragraph(Text("suggest.smaller", subjects=subjects)))
    closing = Text("suggest.one_at_a_time" if changes.suggestions else "suggest.nothing")
    title = Text("suggest.title", response=changes.model.formula.response.label)
    return Document(title, [*blocks, Paragraph(closing), Notes(changes.notes)])
