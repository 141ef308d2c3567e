"""What was found about one grouping: how its effects vary, and each group's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from betahat.design.design import Design
from betahat.design.factors import Factor
from betahat.errors import Note
from betahat.estimators.mixed.blocks import product
from betahat.estimators.mixed.equations import Groups
from betahat.estimators.mixed.groups import RandomFactor
from betahat.formula.terms import RandomTerm
from betahat.lazy import cached_property
from betahat.messages import Text
from betahat.numerics.arrays import Matrix

# With fewer groups than this, a variance is hardly known.
FEW_GROUPS = 5
_ARRAYS = ("shift", "basis", "root", "values", "uncertainty", "leaning")


@dataclass(frozen=True, eq=False)
class RandomEffects(Groups):
    """All in the working columns, with variances over sigma² and the groups along the last axis."""

    root: Matrix
    """L, where LL' is the covariance of a group's effects."""
    values: Matrix
    """The effects' conditional means."""
    uncertainty: Matrix
    """Their conditional covariance, were the coefficients known."""
    leaning: Matrix
    """How far they fall as each of the orthonormal coefficients rises."""

    @classmethod
    def restored(cls, state: Mapping[str, Any], grouping: RandomFactor) -> Self:
        arrays = (np.array(state[name], float) for name in _ARRAYS)
        return cls(grouping, Factor.restored(state["levels"]), *arrays)

    def state(self) -> dict[str, Any]:
        return {"levels": self.factor.state(), **{name: getattr(self, name) for name in _ARRAYS}}

    @property
    def name(self) -> str:
        return self.grouping.group.label

    @property
    def count(self) -> int:
        return len(self.factor)

    @cached_property
    def covariance(self) -> Matrix:
        """Of the effects as they were given, over sigma²."""
        root = self.to_given @ self.root
        return root @ root.T

    def correlations(self) -> Iterator[tuple[int, int, float]]:
        """Of each pair of effects within one term; NaN where either does not vary."""
        spread = np.sqrt(self.covariance.diagonal())
        spread[spread == 0] = np.nan
        found = (self.covariance / np.outer(spread, spread)).clip(-1, 1)
        for span in self.grouping.spans:
            for j in range(span.start, span.stop):
                yield from ((i, j, float(found[i, j])) for i in range(span.start, j))

    def as_given(self, dispersion: float) -> tuple[Matrix, Matrix]:
        """Each group's effects and their conditional standard deviations, as lme4 has them."""
        to_given = self.to_given
        variances = np.einsum("ijg,ij->ig", product(to_given, self.uncertainty), to_given)
        return to_given @ self.values, np.sqrt(dispersion * np.maximum(variances, 0))

    def standardized(self, dispersion: float) -> Matrix:
        """Each effect over its own standard deviation under the model; NaN where that is 0."""
        to_given = self.to_given
        values, errors = self.as_given(1.0)
        whole = self.covariance.diagonal()[:, None]
        variances = whole - errors**2 - np.square(product(to_given, self.leaning)).sum(axis=1)
        return values / np.sqrt(dispersion * np.where(variances > 1e-9 * whole, variances, np.nan))

    def levels(self, design: Design, of: Any = slice(None)) -> list[str]:
        return self.factor.labels(design, self.grouping.group, ":", of)

    def notes(self, design: Design) -> Iterator[Note]:
        about = self.grouping.group.columns
        if self.count < FEW_GROUPS:
            yield Note(
                "few_groups", Text("mixed.few_groups", group=self.name, count=self.count), about
            )
        for term, span in zip(self.grouping.terms, self.grouping.spans, strict=True):
            root = self.root[span, span]
            sizes = np.linalg.svd(root, compute_uv=False)
            if sizes[-1] > 1e-6 * sizes[0]:
                continue
            key = "no_variance" if not root.any() else "perfect_correlation"
            key = "dependent" if root.any() and len(root) > 2 else key
            formula = _simpler(design, term, is_constant=not root.any())
            text = Text(f"mixed.{key}", group=self.name, term=term.text, formula=formula)
            yield Note("singular", text, about)


def _simpler(design: Design, term: RandomTerm, *, is_constant: bool) -> str:
    """The formula without this term if it does not vary at all, or else without its last slope."""
    kept = [] if is_constant else [replace(term, slopes=term.slopes[:-1])]
    kept = [each if each.slopes else replace(each, intercept=True) for each in kept]
    random = [new for old in design.formula.random for new in (kept if old == term else [old])]
    return replace(design.formula, random=tuple(dict.fromkeys(random))).expanded
