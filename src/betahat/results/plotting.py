"""A fit's plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from betahat.errors import Note, require_choice
from betahat.messages import LANGUAGES, Language, Text
from betahat.model.model import Model
from betahat.output import PathLike, check_output
from betahat.results.base import HasModel, Result
from betahat.results.origin import Origin

if TYPE_CHECKING:
    import matplotlib.figure

    from betahat.plots import Figure
    from betahat.tables import Document


class PlotResult(Result):
    """One plot of a fit, as a result that a report can hold."""

    def __init__(self, model: Model, figure: "Figure", kind: str, origin: Origin) -> None:
        self.model, self.figure, self.kind, self.origin = model, figure, kind, origin

    @property
    def notes(self) -> Sequence[Note]:
        return ()

    def content(self, lang: Language = "en") -> Mapping[str, Any]:
        return {"kind": self.kind}

    def document(self) -> "Document":
        from betahat.results.reports.summary import titled
        from betahat.tables import Picture

        picture = Picture(lambda: replace(self.figure, title=""), Text(f"plots.{self.kind}"))
        return replace(titled(self.model, [], []), blocks=[picture])


class PlotMethods(HasModel):
    def plot(
        self,
        kind: str = "residuals",
        path: PathLike | None = None,
        *,
        terms: str | Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
        lang: Language = "en",
    ) -> "matplotlib.figure.Figure":
        """Draw `partial`, `ccpr`, `residuals`, `influence`, `coefficients` or `effects`.

        path: a PNG, SVG or PDF file to write it to as well.
        terms: the terms or columns to show, in place of all.
        labels: names to show in place of the columns' own.
        """
        from betahat import plots

        require_choice("lang", lang, LANGUAGES)
        if path is not None:
            path = check_output(path, suffixes=plots.SUFFIXES, inputs=self.origin.paths)
        drawing = plots.draw(self.figure(kind, terms=terms, labels=labels), lang)
        if path is not None:
            drawing.write(path)
        return drawing

    def picture(
        self, kind: str = "residuals", *, terms: str | Sequence[str] | None = None
    ) -> PlotResult:
        """The same plot as a result, for `bh.report([fit, fit.picture("effects")], path)`."""
        own = {"kind": kind} | ({"terms": terms} if terms else {})
        origin = replace(self.origin, command="plot", options={**self.origin.options, **own})
        return PlotResult(self.model, self.figure(kind, terms=terms), kind, origin)

    def figure(
        self,
        kind: str,
        *,
        terms: str | Sequence[str] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> "Figure":
        """The same plot as data, in no language or format yet; `betahat.plots` renders it."""
        from betahat.results.figures.kinds import figure_of
        from betahat.results.reports.labels import Labels

        chosen = [terms] if isinstance(terms, str) else list(() if terms is None else terms)
        return figure_of(self.model, kind, Labels(labels), chosen)
