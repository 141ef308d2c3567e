"""Suggested changes to a formula, as they are printed."""

from betahat.analyses.suggest.suggestion import Advice
from betahat.analyses.validate.document import scheme_fact
from betahat.messages import Text
from betahat.results.reports.summary import specification
from betahat.tables import Block, Code, Document, Fact, Facts, Notes, Paragraph, estimate, percent

_MOST_SHOWN = 6


def suggestion_document(advice: Advice) -> Document:
    error = Fact(Text("suggest.rmse"), estimate(advice.scores.rmse), Text("validation.help_rmse"))
    facts = [*specification(advice.model).facts, scheme_fact(advice.scheme, advice.splits), error]
    blocks: list[Block] = [Facts(facts, key="specification")]
    for number, suggestion in enumerate(advice.suggestions[:_MOST_SHOWN], 1):
        found, candidate = suggestion.difference, suggestion.candidate
        gain = Text(
            "suggest.gain",
            before=estimate(found.rmse_before),
            after=estimate(found.rmse_after),
            share=percent(1 - suggestion.ratio),
        )
        blocks += [Paragraph([f"({number})", candidate.reason, gain]), Code(candidate.formula)]
    if smaller := advice.suggestions[_MOST_SHOWN:]:
        subjects = [":".join(suggestion.candidate.columns) for suggestion in smaller]
        blocks.append(Paragraph(Text("suggest.smaller", subjects=subjects)))
    closing = Text("suggest.one_at_a_time" if advice.suggestions else "suggest.nothing")
    title = Text("suggest.title", response=advice.model.formula.response.label)
    return Document(title, [*blocks, Paragraph(closing), Notes(advice.notes)])
