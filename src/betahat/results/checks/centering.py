"""The columns about their means, also where a factor's levels stand in for the intercept."""

import numpy as np

from betahat.model.model import Model
from betahat.numerics.arrays import Indices, Vector


def constant_columns(model: Model) -> Indices:
    """The columns that add up to the constant 1; none for a fit through the origin."""
    if model.formula.intercept:
        return np.zeros(1, dtype=np.intp)
    for columns in model.design.layout:
        if all(coding.levels is not None and not coding.contrast for coding in columns.codings):
            return np.arange(columns.start, columns.start + columns.width)
    return np.zeros(0, dtype=np.intp)


def constant_vector(model: Model) -> Vector:
    """The constant 1 in the coordinates of `information_root`; zero if the fit has none."""
    vector: Vector = model.linear.information_root[:, constant_columns(model)].sum(axis=1)
    return vector


def column_means(model: Model) -> Vector:
    """The weighted means of the shifted columns; zero for a fit through the origin."""
    constant = constant_vector(model)
    means: Vector = constant @ model.linear.information_root / (constant @ constant or 1.0)
    return means
