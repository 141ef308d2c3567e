"""Tests of whether groups differ in a number's mean or in a factor's shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from betahat.numerics.arrays import Indices
from betahat.numerics.contingency import exact_p_value, simulated_p_value
from betahat.numerics.summaries import Spread

SMALL_COUNT = 5


@dataclass(frozen=True)
class GroupDifference:
    """`test` is `None` where the groups cannot be compared."""

    test: str | None = None
    statistic: float = np.nan
    df: float = np.nan
    df_resid: float = np.nan
    p_value: float = np.nan


def welch(groups: Sequence[Spread]) -> GroupDifference:
    """Welch's (1951) F. Between two groups it is the square of his t, first less second."""
    counts, means, stds = np.array([(each.count, each.mean, each.std) for each in groups]).T
    size = len(groups)
    if size < 2 or np.isnan(stds).any() or np.sum(stds == 0) > (size == 2):
        return GroupDifference()
    variances = (stds / stds.max()) ** 2 / counts
    means = (means - means[0]) / stds.max()
    if size == 2:
        t = -means[1] / np.sqrt(variances.sum())
        df = variances.sum() ** 2 / np.sum(variances**2 / (counts - 1))
        return GroupDifference("welch_t", t, df, p_value=fdtrc(1, df, t * t))
    shares = 1 / variances / np.sum(1 / variances)
    df_resid = (size**2 - 1) / (3 * np.sum((1 - shares) ** 2 / (counts - 1)))
    between = np.sum((means - shares @ means) ** 2 / variances) / (size - 1)
    f = between / (1 + 2 * (size - 2) / (3 * df_resid))
    return GroupDifference("welch_f", f, size - 1.0, df_resid, fdtrc(size - 1, df_resid, f))


def independence(counts: Indices) -> GroupDifference:
    """Pearson's uncorrected chi-square, or Fisher's test if any expected count is small."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return GroupDifference()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    if expected.min() >= SMALL_COUNT:
        df = (len(counts) - 1.0) * (counts.shape[1] - 1)
        chi_square = np.sum((counts - expected) ** 2 / expected)
        return GroupDifference("chi_square", chi_square, df, p_value=chdtrc(df, chi_square))
    if (p := exact_p_value(counts)) is None:
        return GroupDifference("fisher_simulated", p_value=simulated_p_value(counts))
    return GroupDifference("fisher", p_value=p)
