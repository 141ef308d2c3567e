"""Rows in the coordinates where the design is orthonormal: leverages and variances of fits."""

import math

import numpy as np

from betahat.numerics.arrays import EPSILON, Mask, Matrix, Vector
from betahat.numerics.linear import LinearPredictor
from betahat.numerics.matrix import BlockMatrix

# A row whose leverage is within this of 1 is fitted exactly, whatever its response.
LEVERAGE_SLACK = 1e-10


def is_one(leverage: Vector, linear: LinearPredictor) -> Mask:
    """Nearly parallel columns leave a leverage fewer digits than `LEVERAGE_SLACK` has."""
    return leverage > 1 - max(LEVERAGE_SLACK, 10 * EPSILON * math.sqrt(linear.inflation))


def stays_sparse(block: BlockMatrix, linear: LinearPredictor) -> bool:
    """Whether to work with (Z'WZ)^-1, which spares a wide factor but squares the conditioning."""
    return bool(block.sparse) and linear.inflation < 1e5


def row_variances(
    block: BlockMatrix, linear: LinearPredictor, meat: Matrix | None = None
) -> Vector:
    """q'Mq for each row x of X, where q = root'(x - shift) and M is `meat` or the identity."""
    variances = np.empty(block.size)
    root = linear.root
    if stays_sparse(block, linear):
        inner = linear.inverse if meat is None else root @ meat @ root.T
        for tile in block.tiles(linear.shift):
            variances[tile.rows] = tile.quadratic(inner)
        return variances
    for tile in block.tiles(linear.shift, outputs=linear.rank):
        q = tile.times(root.T)
        variances[tile.rows] = np.einsum("ij,ij->j", q, q if meat is None else np.dot(meat, q))
    return variances
