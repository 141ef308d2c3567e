"""The absorbed effects of a fitted model, and what they mean for its rows and for new ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np

from betahat.design.design import Design, Learned
from betahat.design.factors import Factor, term_cells
from betahat.design.frame import Frame
from betahat.design.kinds import kind_of
from betahat.design.levels import as_codes
from betahat.errors import Note, OptionError
from betahat.estimators.panel.columns import leading
from betahat.estimators.panel.equations import NormalEquations
from betahat.estimators.panel.levels import AbsorbedLevels, in_levels
from betahat.estimators.panel.within import Sweep
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.estimate import Estimate
from betahat.model.fitted_rows import FittedRows
from betahat.model.model import ChangedRowsError, Model
from betahat.model.new_rows import Flags, NewRows
from betahat.model.notes import NothingToFitError
from betahat.numerics.arrays import Indices, Mask, Matrix, Vector
from betahat.numerics.linear import ROW_SLACK, LinearPredictor
from betahat.numerics.matrix import BlockMatrix
from betahat.passes.rows import Rows


@dataclass(frozen=True, eq=False)
class AbsorbedEffects:
    """A row's linear predictor is `constant` + (X - `origin`) b + the `values` of its levels."""

    levels: AbsorbedLevels
    values: Sequence[Vector]
    origin: Vector
    constant: float
    vanished: Mask
    aliases: Sequence[Matrix]
    """For each aliased column, the effects that its null vector's combination of X equals."""
    slack: Vector
    """How far a value in each column of X may be off and still be the user's."""

    @classmethod
    def of(
        cls, levels: AbsorbedLevels, sweep: Sweep, linear: LinearPredictor, slack: Vector, at: Any
    ) -> Self:
        """`at` holds the places of X's columns among the swept ones, of which y is the last."""
        assert sweep.vanished is not None
        values = [each[-1] - linear.centered @ each[at] for each in sweep.effects]
        vectors = np.zeros((0, len(slack))) if linear.kept.all() else linear.null_space()[0]
        aliases = [vectors @ each[at] if len(vectors) else each[:0] for each in sweep.effects]
        constant = float(sweep.shift[-1])
        return cls(levels, values, sweep.shift[at], constant, sweep.vanished[at], aliases, slack)

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Self:
        def arrays(own: Mapping[str, Any], *keys: str) -> dict[str, Any]:
            return {key: own[key] and list(map(np.array, own[key])) for key in keys}

        factors = list(map(Factor.restored, state["levels"]["factors"]))
        levels = {
            **state["levels"],
            **arrays(state["levels"], "counts", "null"),
            "factors": factors,
        }
        vectors = {key: np.array(state[key]) for key in ("origin", "vanished", "slack")}
        own = {"levels": AbsorbedLevels(**levels), **arrays(state, "values", "aliases"), **vectors}
        return cls(**{**state, **own})

    def state(self) -> Mapping[str, Any]:
        factors = [factor.state() for factor in self.levels.factors]
        return {**vars(self), "levels": {**vars(self.levels), "factors": factors}}

    def predictor(self, b: Vector, matrix: BlockMatrix, numbers: Sequence[Indices]) -> Vector:
        """For rows whose levels all have an effect."""
        return within_predictor(matrix, b, self.origin, self.values, numbers) + self.constant

    def reported(self, b: Vector) -> Vector:
        """All effects, for X itself. The first factor's hold the constant.

        As in fixest, the first level of each other factor is 0.
        """
        values = [own - own[0] for own in self.values]
        values[0] += self.constant - self.origin @ b + sum(own[0] for own in self.values)
        return np.concatenate(values)

    def notes(self, design: Design, absorbed: Mask) -> Iterator[Note]:
        levels, terms = self.levels, tuple(term.joined for term in design.formula.absorbed)
        if levels.zero_rows:
            values = {"count": levels.zero_rows, "levels": levels.zero_levels, "terms": terms}
            yield Note("zero_groups", Text("panel.zero_groups", **values), terms)
        if levels.singletons:
            text = Text("panel.singletons", count=levels.singletons, terms=terms)
            yield Note("singletons", text, terms)
        if names := tuple(compress(design.names, absorbed)):
            text = Text("panel.absorbed", count=len(names), names=some(names), terms=terms)
            yield Note("absorbed", text, names)
        if levels.null is not None:
            count = sum(map(len, levels.factors)) - levels.rank
            yield Note("redundant_levels", Text("panel.redundant", count=count, terms=terms), terms)


@dataclass(frozen=True, eq=False)
class TrainingEffects:
    """What passes over the training rows need, and a model file leaves out."""

    sweep: Sweep
    totals: Sequence[Vector]
    """The weight of each level."""
    equations: NormalEquations | None
    """Kept only where they can give leverages at a fair cost."""

    @classmethod
    def of(cls, sweep: Sweep, equations: NormalEquations, design: Design) -> Self:
        if not equations.has_leverages and (kind := design.recipe.options.vcov) in ("HC2", "HC3"):
            raise OptionError(Text("panel.too_large_for_leverages", kind=kind))
        return cls(sweep, equations.totals, equations if equations.has_leverages else None)

    @cached_property
    def roots(self) -> list[Matrix] | None:
        return self.equations.leverage_roots() if self.equations else None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "roots": self.roots, "equations": None}

    def leverage(self, numbers: Sequence[Indices], weights: Vector | None) -> Vector:
        """Exact with `roots`. Without, it is what a balanced panel with these totals would have."""
        totals, first = self.totals, int(np.argmax(list(map(len, self.totals))))
        leverage = 1 / totals[first].take(numbers[first])
        if (roots := self.roots) is None:
            for j in set(range(len(totals))) - {first}:
                leverage += 1 / totals[j].take(numbers[j]) - 1 / totals[j].sum()
            return np.minimum(leverage if weights is None else leverage * weights, 0.99)
        step = (1 << 17) // max(roots[0].shape[1], 1)
        for rows in (slice(start, start + step) for start in range(0, len(leverage), step)):
            q: Any = sum(root.take(n[rows], axis=0) for root, n in zip(roots, numbers, strict=True))
            leverage[rows] += np.einsum("ij,ij->i", q, q)
        return leverage if weights is None else leverage * weights

    def hat(self, numbers: Indices, weights: Vector) -> Matrix:
        """The block of a few rows, whose diagonal is their `leverage`."""
        totals, first = self.totals, int(np.argmax(list(map(len, self.totals))))
        means = [(n[:, None] == n) / own[n] for own, n in zip(totals, numbers, strict=True)]
        if (roots := self.roots) is None:
            hat: Matrix = sum(means) - (len(totals) - 1) / totals[first].sum()
        else:
            q: Any = sum(root[n] for root, n in zip(roots, numbers, strict=True))
            hat = means[first] + q @ q.T
        return hat * np.sqrt(np.outer(weights, weights))


@dataclass(frozen=True, eq=False, kw_only=True)
class Absorbing(Estimate):
    """What the estimates of this package share. Two-stage least squares may have no `effects`."""

    effects: AbsorbedEffects | None = None
    training: TrainingEffects | None = field(default=None, repr=False)

    @property
    def absorbed_parameters(self) -> int:
        return self.effects.levels.rank if self.effects else 0

    def absorbed_hat(self, levels: Indices, weights: Vector) -> Matrix | float:
        return self.training.hat(levels.T, weights) if self.training else 0.0

    @property
    def nested_parameters(self) -> int:
        return self.effects.levels.nested if self.effects else 0

    @property
    def absorbed_columns(self) -> Mask:
        return self.effects.vanished & ~self.unbounded if self.effects else super().absorbed_columns

    @property
    def has_prediction_interval(self) -> bool:
        return self.effects is None

    def notes(self, design: Design) -> Sequence[Note]:
        own = self.effects.notes(design, self.absorbed_columns) if self.effects else ()
        return [*super().notes(design), *own]

    def text_rows(self, design: Design) -> Sequence[tuple[Text, Text | Sequence[str]]]:
        formula, yes = design.formula, Text("panel.yes")
        effects = [(Text("panel.effects_of", term=term.joined), yes) for term in formula.absorbed]
        names = [term.label for term in formula.instruments]
        return [*effects, *([(Text("panel.instruments"), names)] if names else [])]

    def used_rows(self, rows: Rows) -> Rows:
        levels = self.effects and self.effects.levels
        if not (levels and (levels.singletons or levels.zero_rows)):
            return rows
        # Absorbed terms learn nothing, so a design without what was learned can evaluate them.
        return rows.only(partial(in_levels, levels.factors, Design(rows.recipe, Learned())))

    def with_rows(self, rows: Rows, design: Design) -> Self:
        """Fitting again costs less than keeping every column's effects in the file."""
        try:
            found: Any = design.recipe.estimator.fit(rows, design)[0]
        except NothingToFitError as error:
            raise ChangedRowsError(error.args[0]) from None
        ours, theirs = (
            each.effects.reported(each.linear.centered) if each.effects else np.zeros(0)
            for each in (self, found)
        )
        slack = 1e-8 * np.abs(ours).max(initial=0.0)
        if len(ours) != len(theirs) or not np.allclose(ours, theirs, rtol=0, atol=slack):
            raise ChangedRowsError(Text("fitting.rows_changed", name=Text("fitting.the_table")))
        return replace(found, linear=self.linear)  # type: ignore[no-any-return]

    def predictor(self, design: Design, frame: Frame, matrix: BlockMatrix) -> Vector:
        if self.effects is None:
            return super().predictor(design, frame, matrix)
        numbers = self.effects.levels.numbers(design, frame)
        predictor = self.effects.predictor(self.linear.centered, matrix, numbers)
        predictor[np.logical_or.reduce([own < 0 for own in numbers])] = np.nan
        offsets = design.offsets(frame, strict=False)
        return predictor if offsets is None else predictor + offsets

    def flag(self, new: NewRows, flags: Flags) -> None:
        if (effects := self.effects) is None:
            return super().flag(new, flags)
        design, levels = new.design, effects.levels
        numbers, terms = levels.numbers(design, new.frame), design.formula.absorbed
        for j, own in enumerate(numbers):
            _mark_unseen(new, j, (own < 0) & flags.usable, flags)
        if levels.null is not None:
            apart = np.abs(sum(v.take(own) for v, own in zip(levels.null, numbers, strict=True)))
            names = " + ".join(term.joined for term in terms)
            flags.mark((apart > 1e-6) & flags.usable, "unconnected", names, "inestimable")
        aliased = np.flatnonzero(~self.linear.kept)
        for i, vector in enumerate(self.linear.null_space()[0] if len(aliased) else ()):
            values = [-each[i] for each in effects.aliases]
            left = within_predictor(new.matrix, vector, effects.origin, values, numbers)
            off = np.abs(left) > ROW_SLACK * np.abs(vector) @ effects.slack
            flags.mark(off & flags.usable, "inestimable", design.names[aliased[i]], "inestimable")
        return None


@dataclass(frozen=True, eq=False)
class WithinRows(FittedRows):
    """A subclass gives the `working` rows, from which the effects are swept."""

    estimate: Absorbing

    @cached_property
    def levels(self) -> list[Indices]:
        effects = self.estimate.effects
        return effects.levels.numbers(self.design, self.frame) if effects else []

    @cached_property
    def regressors(self) -> BlockMatrix:
        return leading(self.working, self.working.width - 1)

    @cached_property
    def absorbed_leverage(self) -> Vector | float:
        training = self.estimate.training
        return training.leverage(self.levels, self.working.weights) if training else 0.0


def require_slopes(linear: LinearPredictor, design: Design) -> None:
    if not linear.rank and design.formula.absorbed:
        terms = [term.joined for term in design.formula.absorbed]
        names = some(design.names or [term.label for term in design.formula.terms])
        raise NothingToFitError(Text("panel.all_absorbed", names=names, terms=terms))


def within_predictor(
    matrix: BlockMatrix,
    b: Vector,
    origin: Vector,
    values: Sequence[Vector],
    numbers: Sequence[Indices],
) -> Vector:
    """(X - origin) b plus the `values` of each row's levels."""
    # A block's sparse columns cannot be shifted, so their share of the origin is taken off after.
    unshifted = sum(float(b[columns.at] @ origin[columns.at]) for columns in matrix.sparse)
    predictor = matrix.times(b, origin) - unshifted
    for effects, own in zip(values, numbers, strict=True):
        predictor += effects.take(own)
    return predictor


def _mark_unseen(new: NewRows, j: int, rows: Mask, flags: Flags) -> None:
    if not rows.any():
        return
    design, term = new.design, new.design.formula.absorbed[j]
    cells = [each[rows] for each in term_cells(design, new.frame, term, strict=False)]
    kinds = (kind_of(v.expression, design.recipe.columns) for v in term.variables)
    columns = list(map(as_codes, cells, kinds))
    levels, counts = np.unique([each.codes for each in columns], axis=1, return_counts=True)
    names = (
        "^".join(
            each.labels[code] if code >= 0 else ""
            for each, code in zip(columns, codes, strict=True)
        )
        for codes in levels.T.tolist()
    )
    flags.mark_levels(rows, (f"{term.joined} = {name}" for name in names), counts)


def effects_of(model: Model) -> AbsorbedEffects | None:
    assert isinstance(model.estimate, Absorbing)
    return model.estimate.effects
