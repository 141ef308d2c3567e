"""What every public result can do: be printed, shown in a notebook, exported and reported."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from betahat.data.blocks import polars_table
from betahat.errors import Note, require_choice
from betahat.keywords import ReportKeywords
from betahat.messages import LANGUAGES, Language, Text
from betahat.model.model import Model
from betahat.model.strict_json import plain
from betahat.numerics.arrays import Indices
from betahat.output import PathLike
from betahat.results.origin import Origin

if TYPE_CHECKING:
    import matplotlib.figure

    from betahat.plots import Figure
    from betahat.results.reports.look import Look
    from betahat.tables import Document


class Summary(str):
    """Text that a notebook shows as a table."""

    document: "Document"
    language: Language

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from betahat.tables import to_notebook

        return to_notebook(self.document, self.language)


class Result(ABC):
    origin: Origin

    @property
    @abstractmethod
    def notes(self) -> Sequence[Note]:
        """What was done to the data, and what looks wrong."""

    @abstractmethod
    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        """All of `to_dict` but the notes, as any values that `plain` takes."""

    @abstractmethod
    def document(self) -> "Document":
        """The result's tables, in no language or format yet."""

    def report_document(self, look: "Look") -> "Document":
        """What a report shows of it, if that is not what the screen does."""
        return self.document()

    def to_dict(self, lang: Language = "en") -> dict[str, Any]:
        """Strict JSON at full precision; a value that does not exist is `None`."""
        require_choice("lang", lang, LANGUAGES)
        # The notes come first, as their pass over the rows also serves the content.
        notes = list(self.notes)
        return dict(plain({**self.content(lang), "notes": notes}, lang))

    def summary(self, lang: Language = "en", *, width: int | None = None) -> Summary:
        from betahat.tables import to_text

        document = self._printed()
        summary = Summary(to_text(document, lang, width=width))
        summary.document, summary.language = document, lang
        return summary

    def report(self, path: PathLike, **options: Unpack[ReportKeywords]) -> Path:
        """Write a document in the format that the suffix names; docs/reports.md has the options."""
        from betahat.results.reporting import report

        return report(self, path, **options)

    def _printed(self) -> "Document":
        return self.document()

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


class PlottedResult(Result):
    """A result that has one plot."""

    @abstractmethod
    def figure(self) -> "Figure":
        """The plot as data, in no language yet."""

    def plot(
        self, path: PathLike | None = None, *, lang: Language = "en"
    ) -> "matplotlib.figure.Figure":
        """Draw `figure`, and write it to `path` as PNG, SVG or PDF if that is given."""
        from betahat import plots

        if path is None:
            return plots.draw(self.figure(), lang)
        return plots.save(self.figure(), path, lang, inputs=self.origin.paths)


class Written(Result):
    """The record of a table or a plot that went to a file. `about` are attributes and JSON keys."""

    def __init__(
        self, path: str, sentence: Text, notes: Sequence[Note], origin: Origin, **about: Any
    ) -> None:
        self.path, self._sentence, self._notes, self.origin = path, sentence, notes, origin
        self._about = about
        vars(self).update(about)

    @property
    def notes(self) -> Sequence[Note]:
        return self._notes

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {"output": self.path, **self._about}

    def document(self) -> "Document":
        from betahat.tables import Document, Notes, Paragraph

        return Document(None, [Paragraph(self._sentence), Notes(self.notes)])


class HasModel:
    """What the groups of a fit's methods, each in its own file, have to work with."""

    model: Model
    origin: Origin

    def _table(self, columns: Mapping[str, Any], rows: Indices | None = None) -> Any:
        """Columns in the caller's dataframe library."""
        known = self.model.rows
        return polars_table(columns) if known is None else known.source.table(columns, rows)
