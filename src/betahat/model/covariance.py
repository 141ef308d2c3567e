"""The uncertainty of the coefficients."""

from dataclasses import dataclass

from betahat.numerics.arrays import Matrix


@dataclass(frozen=True, eq=False)
class Covariance:
    """The coefficients' covariance is root M root', with the `root` of the solution.

    M is `meat`, or the residual variance times the identity for the classical kind.
    """

    kind: str
    """`classical`, `HC0` to `HC3`, `HAC` or `cluster`."""
    df: int
    """The degrees of freedom of tests and intervals."""
    meat: Matrix | None = None
    blind: Matrix | None = None
    """In the coordinates of `meat`, the rows of leverage 1, whose variance no residual shows."""
    lags: int | None = None
    clusters: int | None = None
