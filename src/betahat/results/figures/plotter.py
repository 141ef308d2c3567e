"""What the plots of a fit share: the model, the terms to show, and what to call them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from betahat.errors import OptionError
from betahat.formula import Term, Variable
from betahat.inference.estimates import coefficients, has_errors
from betahat.messages import Text, some
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import Model
from betahat.model.searched import search_notes
from betahat.numerics.arrays import Indices, Vector
from betahat.numerics.thinning import Cloud, highest
from betahat.plots.figure import Annotations, Axis, Intervals, Label, Points, Values
from betahat.results.reports.labels import Labels
from betahat.results.reports.outcome import ratio_name
from betahat.results.reports.summary import level_percent

MOST_TERMS = 240


@dataclass(frozen=True, eq=False)
class Plotter:
    model: Model
    naming: Labels
    asked: Sequence[str] = ()
    """The terms or columns that the user chose, if any."""
    most: int = 40
    """How many terms get a panel where the user chose none."""

    @property
    def response(self) -> str:
        return self.naming.variable(self.model.formula.response)

    def terms(self, most: int | None = None) -> tuple[list[Term], list[Text]]:
        """The terms to draw, in the formula's order, and captions on those that are left out."""
        wanted = {term for name in self.asked for term in self._find(name)}
        terms = [term for term in self.model.formula.terms if term in wanted or not wanted]
        captions = []
        if aliased := [self.naming.term(t) for t in terms if not len(self.kept_columns(t))]:
            captions.append(Text("plots.aliased", names=some(aliased)))
        terms = [term for term in terms if len(self.kept_columns(term))]
        most = MOST_TERMS if wanted else most or self.most
        if len(terms) > most:
            captions.append(Text("plots.strongest", shown=most, total=len(terms)))
            mean_squares = np.array([self._mean_square(term) for term in terms])
            terms = [terms[i] for i in np.sort(highest(mean_squares, most))]
        return terms, captions

    def levels(self, variable: Variable) -> list[str]:
        return self.naming.levels(variable, self.model.design.levels(variable) or ())

    def kept_columns(self, term: Term) -> Indices:
        span = self.model.design.spans[term]
        return np.arange(span.start, span.stop)[self.model.linear.kept[span]]

    def effects(self, term: Term) -> Vector:
        """The part of the fit that no other term could give, in the basis of the `root`."""
        columns, linear = self.kept_columns(term), self.model.linear
        basis, r = np.linalg.qr(linear.root[columns].T)
        effects: Vector = basis @ solve_triangular(r, linear.estimates[columns], trans="T")
        return effects

    def column_label(self, term: Term) -> Label:
        """The name of the one column that is kept of a term."""
        design = self.model.design
        name = self.naming.coefficient(design.coefficients[self.kept_columns(term)[0]])
        is_scaled = any(variable.code in design.learned.scales for variable in term.variables)
        return Text("plots.standardized", name=name) if is_scaled else name

    def scatter(
        self, cloud: Cloud, named: int, *, x: Vector | None = None, sizes: Vector | None = None
    ) -> tuple[Points, Annotations]:
        """A cloud's points, and the names of the rows with the highest scores."""
        x = cloud.x if x is None else x
        rows: list[Any] = self.model.training_rows.source.row_labels(cloud.positions)
        top = highest(np.where(cloud.score > 0, cloud.score, np.nan), named)
        names = Annotations(x[top], cloud.y[top], [str(rows[i]) for i in top])
        return Points(x, cloud.y, rows, sizes), names

    def row_captions(self, clouds: Sequence[Cloud]) -> list[Text]:
        """What a reader must know of the points: that some rows have none, and why."""
        captions, nobs = [], self.model.nobs
        if self.model.estimate.is_perfect:
            captions.append(Text("plots.perfect_fit"))
        elif undefined := nobs - min((cloud.count for cloud in clouds), default=nobs):
            key = "separated_rows" if self.model.estimate.unbounded.any() else "undefined_rows"
            captions.append(Text(f"plots.{key}", count=undefined))
        if thinned := [len(cloud.x) for cloud in clouds if cloud.is_thinned]:
            captions.append(Text("plots.thinned", shown=round(max(thinned), -2), total=nobs))
        return captions

    @property
    def estimate_axis(self) -> Axis:
        if self.model.estimate.link.has_ratios:
            return Axis(ratio_name(self.model), "ratio")
        return Axis(Text("plots.estimate"))

    def intervals(self, columns: Values, at: Values, scales: Vector | float = 1.0) -> Intervals:
        """Of the coefficients in these columns, each times its scale."""
        found, columns = coefficients(self.model), np.asarray(columns, dtype=int)
        ends = (found.estimate, found.conf_low, found.conf_high)
        return Intervals(at, *((values * scales)[columns] for values in ends))

    def interval_captions(self) -> list[Text]:
        if not has_errors(self.model):
            return []
        kind, level = self.model.covariance.kind, level_percent(self.model)
        key = {"classical": "plots.intervals", "cluster": "plots.clustered_intervals"}.get(kind)
        caption = Text(key or "plots.robust_intervals", level=level, kind=kind)
        searched = search_notes(self.model.options, self.model.estimate, in_full=False)
        return [caption, *(note.text for note in searched)]

    def _mean_square(self, term: Term) -> float:
        """A model without errors has no decomposition, so its terms count as if uncorrelated."""
        columns, linear = self.kept_columns(term), self.model.linear
        alone = linear.estimates[columns] * linear.lengths[columns]
        effects = self.effects(term) if has_errors(self.model) else alone
        return float(effects @ effects) / len(columns)

    def _find(self, name: str) -> list[Term]:
        terms, parts = self.model.formula.terms, {part.strip() for part in str(name).split(":")}
        found = (
            [t for t in terms if name in (t.label, t.text)]
            or [t for t in terms if parts in ({v.label for v in t.variables}, set(t.columns))]
            or [t for t in terms if name in t.columns]
        )
        if not found:
            labels = some([term.label for term in terms], 30)
            raise OptionError(Text("plots.unknown_term", name=str(name), terms=labels))
        return found


def working_residuals(rows: FittedRows) -> Vector:
    """The residuals on the scale of the linear predictor, on which a separated row has none."""
    weights = rows.regressors.weights
    if rows.estimate.link.is_identity or weights is None:
        return rows.residuals
    return rows.weighted_residuals / np.sqrt(np.where(weights > 0, weights, np.nan))


def points_per_panel(panels: int) -> int:
    return 4000 if panels <= 6 else 2000
