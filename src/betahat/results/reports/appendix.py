"""What only the analyst needs, set apart so that the rest of a report can be handed in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from betahat.errors import Note
from betahat.messages import Text, worded_for
from betahat.tables import Block, Code, Document, Facts, Heading, Notes, Paragraph, Words


@dataclass(frozen=True)
class Advice(Note):
    """A note that says what to do next."""


def with_appendix(document: Document, closing: Sequence[Block]) -> Document:
    """Advice, and in the styles for papers also formulas, move to a last page with `closing`."""
    body: list[Block] = []
    formulas: dict[str, None] = {}
    advice: dict[Words, None] = {}
    for block in document.blocks:
        if isinstance(block, Notes):
            advising = [note for note in block.notes if _advises(note)]
            advice |= dict.fromkeys(n.text if isinstance(n, Note) else n for n in advising)
            block = replace(block, notes=[note for note in block.notes if note not in advising])
        elif isinstance(block, Facts) and document.style != "summary":
            formulas |= {str(fact.value): None for fact in block.facts if fact.key == "formula"}
            block = replace(block, facts=[fact for fact in block.facts if fact.key != "formula"])
        if not (isinstance(block, Facts) and not block.facts):
            body.append(block)
    appendix: list[Block] = [
        Heading(Text("report.appendix"), new_page=True),
        Paragraph(Text("report.appendix_purpose"), aside=True),
        Notes(list(advice), title=Text("report.advice")),
    ]
    if formulas:
        appendix += [Paragraph(Text("report.formulas"), aside=True), Code("\n".join(formulas))]
    return replace(document, blocks=[*body, *appendix, *closing])


def _advises(note: Note | Words) -> bool:
    """Whether it names an option or a command, or is an imperative, as its Korean ending shows."""
    text = note.text if isinstance(note, Note) else note
    if isinstance(note, Advice) or not isinstance(text, Text):
        return isinstance(note, Advice)
    with worded_for("command"):
        for_terminal, polite = text.render(), text.render("ko")
    with worded_for("report"):
        return "세요" in polite or text.render() != for_terminal
