"""A predictor's slope at chosen values of its moderator, as contrasts of the coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from betahat.design.columns import Coefficient
from betahat.design.ties import Ties
from betahat.errors import Note, OptionError
from betahat.formula import Term, Variable
from betahat.inference.estimates import term_rows, unit_rows
from betahat.inference.grid import Grid
from betahat.inference.settings import Setting, range_notes, setting
from betahat.messages import Text
from betahat.model.model import Model
from betahat.numerics.arrays import Matrix, Values
from betahat.results.reports.labels import Level, column_name
from betahat.tables import Cell, estimate

_MOST_VALUES = 24


@dataclass(frozen=True, eq=False)
class Moderator:
    """A moderator with the values at which it is probed, in a model that has its interaction."""

    variable: Variable
    grid: Grid
    setting: Setting
    is_spread: bool
    """Whether the values are its mean and one standard deviation to either side."""

    @classmethod
    def of(cls, model: Model, variable: Variable, at: Sequence[float | str]) -> Self:
        grid = Grid(model)
        source, *others = grid.inputs(Term((variable,)))
        if others:
            raise OptionError(Text("moderation.needs_column", name=variable.text), "moderator")
        chosen = setting(grid, source, list(at) or None)
        if len(chosen.values) > _MOST_VALUES:
            text = Text("moderation.too_many_values", name=variable.text, limit=_MOST_VALUES)
            raise OptionError(text, "moderator")
        return cls(variable, grid, chosen, not at and not chosen.is_discrete)

    @property
    def names(self) -> list[Text]:
        """Such as `support = 2.1 (-1 SD)`."""
        column = column_name(self.variable)
        values: list[Cell] = [
            estimate(value)
            if self.is_spread and not isinstance(value, str)
            else Level(value if isinstance(value, str) else f"{value:g}", column)
            for value in self.setting.shown
        ]
        keys = ["low", "mean", "high"] if self.is_spread else ["value"] * len(values)
        return [
            Text(f"moderation.at_{key}", name=self.setting.name, value=value)
            for key, value in zip(keys, values, strict=True)
        ]

    def coded(self, values: Values | None = None) -> Matrix:
        """Its own columns of the design, with a row for each value."""
        values = self.setting.values if values is None else values
        rows = self.grid.rows({self.setting.source: values}, len(values))
        return rows[:, self.grid.design.spans[Term((self.variable,))]]

    def products(self, predictor: Variable, column: int = 0) -> Matrix:
        """A unit row for the product of each of its columns with one of the predictor's."""
        design, term = self.grid.design, Term((predictor, self.variable))
        places = [
            place
            for place, coefficient in enumerate(design.coefficients)
            if coefficient.term == term
            and any((s.variable, i) == (predictor, column) for s, i in coefficient.parts)
        ]
        return unit_rows(self.grid.model, places)

    def slopes(self, predictor: Variable, column: int = 0, values: Values | None = None) -> Matrix:
        """For each value, the contrast that is the slope of one of the predictor's columns."""
        own = term_rows(self.grid.model, Term((predictor,)))[column]
        contrasts: Matrix = own + self.coded(values) @ self.products(predictor, column)
        return contrasts

    def notes(self) -> Iterator[Note]:
        return range_notes(self.grid, self.setting)


def own_coefficients(model: Model, variable: Variable) -> Sequence[Coefficient]:
    """Those of its main effect."""
    return model.design.coefficients[model.design.spans[Term((variable,))]]


def require_slope(model: Model, variable: Variable) -> None:
    """Refuse a variable whose effect is no one slope, nor one difference for each level."""
    rows = term_rows(model, Term((variable,)))
    if len(rows) > 1 and model.design.levels(variable) is None:
        raise OptionError(Text("moderation.needs_column", name=variable.text))
    require_estimable(model, rows, variable.text)


def require_estimable(model: Model, rows: Matrix, name: str) -> None:
    if not (len(rows) and model.linear.estimable(rows).all()):
        raise OptionError(Text("moderation.inestimable", name=name))


def refuse_other_terms(
    terms: Sequence[Term], variable: Variable, allowed: Sequence[Term], ties: Ties
) -> None:
    """The variable's effect would depend on more than the analysis says."""
    for term in terms:
        if term not in allowed and {*ties.behind(*term.variables)} & {*ties.behind(variable)}:
            raise OptionError(Text("moderation.other_term", name=variable.text, term=term.text))
