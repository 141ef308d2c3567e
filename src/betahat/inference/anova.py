"""A test of each term, without a refit: its hypothesis is a subspace of the effects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat import progress
from betahat.design.columns import TermColumns
from betahat.errors import Note, require_choice
from betahat.inference.estimates import FTest, wald_along
from betahat.inference.hypotheses import completed, estimable_part, orthonormal
from betahat.lazy import cached_property
from betahat.messages import Text, some
from betahat.model.estimator import overridable
from betahat.model.model import Model
from betahat.model.statistics import Statistics, shown
from betahat.numerics.arrays import Indices, Matrix, Vector
from betahat.passes.threads import steady_blas

_NUMERALS = {"I": 1, "II": 2, "III": 3, "1": 1, "2": 2, "3": 3}


@dataclass(frozen=True)
class TermRow(Statistics):
    """A subclass has the statistics of a term's test, among them `df` and `p_value`."""

    term: str


@dataclass(frozen=True)
class FRow(TermRow):
    f_value: float = shown("statistic", "inference")
    df: int = shown("whole", "inference")
    df_resid: float = shown("whole", "inference")
    p_value: float = shown("p_value", "inference")


@dataclass(frozen=True)
class ChiSquareRow(TermRow):
    chi_square: float = shown("statistic", "inference")
    df: int = shown("whole", "inference")
    p_value: float = shown("p_value", "inference")


def anova_type(type: int | str) -> int:
    """1, 2 or 3, which may be given as a Roman numeral."""
    number = _NUMERALS.get(str(type).upper(), str(type))
    require_choice("type", number, (1, 2, 3))
    return int(number)


@overridable("anova")
def anova(model: Model, type: int | str = 2) -> list[TermRow]:
    """A row per term. Only the part that no other term can stand in for is tested."""
    return [term_row(term, test) for term, test, _ in term_tests(model, type)]


@overridable("anova")
def anova_reading(model: Model, type: int) -> tuple[Text, list[Text]]:
    """The title of the table of `anova`, and the sentences beneath it."""
    return Text("inference.wald_tests", type="I" * type), [Text(f"inference.type_{type}")]


def term_row(term: str, test: FTest) -> TermRow:
    content: dict[str, Any] = test.content()
    return (ChiSquareRow if test.is_chi_square else FRow)(term, **content)


def term_tests(model: Model, type: int | str) -> list[tuple[str, FTest, Vector]]:
    """Each term's label, its Wald test, and the effects that were tested."""
    spaces, layout = TermSpaces(model), model.design.layout
    space_of = (spaces.sequential, spaces.hierarchical, spaces.marginal)[anova_type(type) - 1]
    tests, separated = [], _separated_terms(model, type)
    with steady_blas(model.design.width):
        for done, columns in enumerate(layout):
            progress.report(Text("inference.testing_terms"), done / len(layout))
            found = FTest(math.nan, columns.width, model.covariance.df), np.zeros(0)
            if columns.term.label not in separated:
                found = _test(model, columns, space_of)
            tests.append((columns.term.label, *found))
    return tests


def _separated_terms(model: Model, type: int | str) -> set[str]:
    """Those whose hypothesis involves a term without finite estimates.

    Wald's test would leave out the separated rows, which hold the strongest evidence against it.
    """
    layout, is_sequential = model.design.layout, anova_type(type) == 1
    unbounded = model.estimate.unbounded
    return {
        columns.term.label
        for other in layout
        if unbounded[other.span].any()
        for columns in layout
        if columns.term.codes <= other.term.codes or (is_sequential and columns.start < other.start)
    }


def anova_notes(model: Model, rows: Sequence[TermRow], type: int | str = 2) -> list[Note]:
    """Why a term has fewer degrees of freedom than columns, or no F."""
    pairs = list(zip(rows, model.design.layout, strict=True))
    notes = []
    if short := tuple(row.term for row, columns in pairs if row["df"] < columns.width):
        notes.append(Note("partly_tested", Text("inference.partly", terms=some(short)), short))
    untested = [row.term for row in rows if row["df"] and math.isnan(row["p_value"])]
    separated = _separated_terms(model, type)
    if names := tuple(term for term in untested if term in separated):
        notes.append(Note("no_wald_test", Text("inference.unbounded", names=some(names)), names))
    if names := tuple(term for term in untested if term not in separated):
        notes += untested_note(model, names)
    return notes


def untested_note(model: Model, names: tuple[str, ...]) -> list[Note]:
    """For tests that the covariance cannot support. A perfect fit has a note of its own."""
    if model.estimate.is_perfect:
        return []
    text = Text("inference.untested", names=some(names))
    if (clusters := model.covariance.clusters) is not None:
        text = Text("inference.untested_clusters", names=some(names), count=clusters)
    return [Note("no_robust_test", text, names)]


# Orthonormal rows, and how many of the first are not the term's but those of terms that contain it.
_Space = tuple[Matrix, int]


def _test(
    model: Model, columns: TermColumns, space_of: Callable[[TermColumns], _Space]
) -> tuple[FTest, Vector]:
    linear = model.linear
    basis, given = space_of(columns) if columns.width else (np.zeros(0), 0)
    if len(basis) == given:
        return FTest(math.nan, 0, model.covariance.df), np.zeros(0)
    effects = basis @ linear.effects
    test = wald_along(model, basis, effects, given)
    if given and math.isnan(test.f_value):
        # The interactions have no robust test, so the model's own covariance allows for them.
        test = wald_along(model, basis[given:], effects[given:])
    return test, effects[given:]


@dataclass(frozen=True, eq=False)
class TermSpaces:
    model: Model

    def sequential(self, columns: TermColumns) -> _Space:
        """Type I: what the term adds to those before it."""
        linear = self.model.linear
        before, own = linear.kept[: columns.start].sum(), linear.kept[columns.span].sum()
        return np.eye(own, linear.rank, before), 0

    def hierarchical(self, columns: TermColumns) -> _Space:
        """Type II: what the term adds to all those that do not contain it."""
        root, own = self.model.linear.root, _places([columns])
        higher = _places([c for c in self._holding(columns) if c is not columns])
        if self.model.linear.kept.all():
            return self._of_full_rank(own, higher)
        null, both = self._null_space, np.concatenate([higher, own])
        outer = orthonormal(estimable_part(root[both], null[both]))
        inner = estimable_part(root[higher], null[higher])
        return (completed(inner @ outer.T) @ outer if len(inner) else outer), len(inner)

    def marginal(self, columns: TermColumns) -> _Space:
        """Type III: the term's effect averaged with equal weights over the other factors."""
        sources = self._averaged_into(columns)
        if sources == [columns] and self.model.linear.kept.all():
            return self._of_full_rank(_places([columns]), _places([]))
        null = self._null_space
        overlaps = sum(_averaged(columns, source, null) for source in sources)
        noise = sum(_averaged(columns, source, np.abs(null), 1.0) for source in sources)
        overlaps = np.where(np.abs(overlaps) > 1e-8 * noise, overlaps, 0.0)
        root = self.model.linear.root
        directions = np.asarray(sum(_averaged(columns, source, root) for source in sources))
        return orthonormal(estimable_part(directions, overlaps)), 0

    def _of_full_rank(self, own: Indices, higher: Indices) -> _Space:
        """Decomposes the narrower of the term and its complement, so a wide factor is cheap."""
        linear, rank = self.model.linear, self.model.linear.rank
        # The decomposition has already set the last columns apart from all before them.
        end = rank - int((higher == np.arange(rank - len(higher), rank)).sum())
        higher = higher[higher < end]
        if 2 * len(own) <= end:
            basis = orthonormal(linear.root[np.concatenate([higher, own]), :end])
        else:
            others = np.setdiff1d(np.arange(end), np.concatenate([higher, own]))
            rest = np.vstack([linear.information_root[:end, others].T, linear.root[higher, :end]])
            basis = completed(rest)[len(others) :]
        basis = np.pad(basis, ((0, 0), (0, rank - end))) if end < rank else basis
        if self.model.covariance.meat is None:
            return basis[len(higher) :], 0
        return np.vstack([np.eye(rank - end, rank, end), basis]), rank - end + len(higher)

    @cached_property
    def _terms(self) -> dict[str, list[TermColumns]]:
        """For each variable, the terms that hold it."""
        found: dict[str, list[TermColumns]] = {}
        for columns in self.model.design.layout:
            if columns.width:
                for code in columns.term.codes:
                    found.setdefault(code, []).append(columns)
        return found

    @cached_property
    def _null_space(self) -> Matrix:
        """A column for each aliased coefficient."""
        linear = self.model.linear
        if linear.kept.all():
            return np.zeros((linear.rank, 0))
        return linear.null_vectors(linear.repeats).T

    def _holding(self, columns: TermColumns) -> list[TermColumns]:
        codes = columns.term.codes
        fewest = min((self._terms[code] for code in codes), key=len)
        return [other for other in fewest if codes <= other.term.codes]

    def _averaged_into(self, columns: TermColumns) -> list[TermColumns]:
        """The terms that pass a part to this one when factors are coded to sum to zero."""
        numeric, codes = _numeric(columns), columns.term.codes
        needed = numeric | {coding.variable.code for coding in columns.codings if coding.contrast}
        near = self._terms[min(needed)] if needed else self.model.design.layout
        return [
            other
            for other in near
            if needed <= other.term.codes and _numeric(other) == numeric
            if other.width and not other.term.codes < codes
        ]


def _places(terms: list[TermColumns]) -> Indices:
    return np.array([j for c in terms for j in range(c.start, c.start + c.width)], dtype=np.intp)


def _numeric(columns: TermColumns) -> set[str]:
    return {coding.variable.code for coding in columns.codings if coding.levels is None}


def _averaged(target: TermColumns, source: TermColumns, rows: Matrix, sign: float = -1.0) -> Matrix:
    """What the `rows` of the source's coefficients give to each of the target's hypotheses.

    With `sign` 1 and rows of absolute values, it is the size of all that was added up.
    """
    wanted = {coding.variable.code: coding for coding in target.codings}
    part = rows[source.span].reshape([*(s.width for s in source.codings), rows.shape[1]], order="F")
    for axis, coding in enumerate(source.codings):
        part = np.moveaxis(part, axis, 0)
        goal = wanted.get(coding.variable.code)
        if goal is None:
            part = part.sum(axis=0, keepdims=True) / (coding.width + coding.contrast)
        elif goal.contrast and not coding.contrast:
            part = part[1:] + sign * part[:1]
        elif coding.contrast and not goal.contrast:
            part = np.concatenate([np.zeros_like(part[:1]), part])
        part = np.moveaxis(part, 0, axis)
    codes = [coding.variable.code for coding in source.codings]
    absent = [code for code in wanted if code not in codes]
    part, codes = np.expand_dims(part, tuple(range(len(absent)))), absent + codes
    part = np.moveaxis(part, [codes.index(code) for code in wanted], list(range(len(wanted))))
    shape = [*(coding.width for coding in target.codings), *part.shape[len(wanted) :]]
    return np.broadcast_to(part, shape).reshape((target.width, rows.shape[1]), order="F")
