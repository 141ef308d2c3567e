"""How the mean response follows from the linear predictor."""

from typing import ClassVar

import numpy as np

from betahat.numerics.arrays import Vector


class Link:
    """The identity. A subclass is another link, and has the same methods."""

    name: ClassVar[str] = "identity"
    has_ratios: ClassVar[bool] = False
    """Whether the exponential of a coefficient is a ratio of odds or of means."""

    def mean(self, predictor: Vector) -> Vector:
        return predictor

    def interval(self, predictor: Vector, low: Vector, high: Vector) -> tuple[Vector, Vector]:
        """That of the mean, from that of its linear predictor."""
        return self.mean(low), self.mean(high)

    def slope(self, predictor: Vector) -> Vector:
        """The derivative of `mean`."""
        return np.ones_like(predictor)

    def curvature(self, predictor: Vector) -> Vector:
        """The derivative of `slope`."""
        return np.zeros_like(predictor)

    @property
    def is_identity(self) -> bool:
        return self.name == "identity"


IDENTITY = Link()
