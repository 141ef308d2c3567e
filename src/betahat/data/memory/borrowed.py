"""Reading arrays that still belong to the caller: noticing changes, and turning rows to columns."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from betahat.errors import SourceError
from betahat.messages import Text

SAMPLE_STEP = 4096
TILE_SHAPE = (16, 256)
TILE_ROWS = TILE_SHAPE[0] * TILE_SHAPE[1]
"""Every block starts at a multiple of this, whatever its width."""
TRANSPOSED_BYTES = 1 << 19


class Fingerprint:
    """What a column held when it was first read, tile by tile.

    A few cells of each tile show a change to the whole column at almost no cost. With `complete`,
    all cells are summed instead, which shows a change to a single one.
    """

    def __init__(self, name: str, rows: int, *, complete: bool) -> None:
        tiles = -(-rows // TILE_ROWS)
        self._name = name
        self._complete = complete
        self._bytes_per_tile = 8 if complete else 8 * TILE_ROWS // SAMPLE_STEP
        self._known = bytearray(tiles * self._bytes_per_tile)
        self._seen = bytearray(tiles)

    def verify(self, start: int, cells: NDArray[Any]) -> None:
        """Refuse the cells that begin at row `start` unless they are what they were."""
        digest = _tile_sums(cells) if self._complete else cells[::SAMPLE_STEP].astype(np.float64)
        first, last = start // TILE_ROWS, -(-(start + len(cells)) // TILE_ROWS)
        place = slice(first * self._bytes_per_tile, first * self._bytes_per_tile + digest.nbytes)
        if 0 in self._seen[first:last]:
            self._known[place] = digest.tobytes()
            self._seen[first:last] = b"\1" * (last - first)
        elif self._known[place] != digest.tobytes():
            raise SourceError(Text("frames.changed", column=self._name))


def contiguous(columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Copies of strided columns. Neighbours in a row-major matrix share one trip through it."""
    copies: dict[str, NDArray[Any]] = {}
    for names in _neighbours(columns):
        first = columns[names[0]]
        rows, width = len(first), len(names)
        matrix = as_strided(first, (rows, width), (first.strides[0], first.itemsize))
        # Columns a power of two apart would compete for the same lines of the cache.
        transposed = np.empty((width, rows + 8), first.dtype)[:, :rows]
        step = max(64, TRANSPOSED_BYTES // (width * first.itemsize))
        for start in range(0, rows, step):
            transposed[:, start : start + step] = matrix[start : start + step].T
        copies.update(zip(names, transposed, strict=True))
    return copies


def _neighbours(columns: Mapping[str, NDArray[Any]]) -> Iterator[list[str]]:
    """Runs of columns of which each lies in memory right after the one before."""
    run: list[str] = []
    following = None
    for address, name in sorted((v.ctypes.data, name) for name, v in columns.items()):
        values = columns[name]
        if run and (address, values.dtype, values.strides) != following:
            yield run
            run = []
        run.append(name)
        following = (address + values.itemsize, values.dtype, values.strides)
    if run:
        yield run


def _tile_sums(cells: NDArray[Any]) -> NDArray[np.uint64]:
    """Sums of the cells' bits, weighted by position so that moved cells show too."""
    words = cells.view(f"u{cells.itemsize}")
    whole = len(words) - len(words) % TILE_ROWS
    tiles = words[:whole].reshape(-1, *TILE_SHAPE).sum(axis=1, dtype=np.uint64)
    sums: NDArray[np.uint64] = tiles @ _weights()[: TILE_SHAPE[1]]
    if rest := len(words) - whole:
        return np.append(sums, words[whole:].astype(np.uint64) @ _weights()[:rest])
    return sums


@cache
def _weights() -> NDArray[np.uint64]:
    """Odd, so that no change to one cell is multiplied away."""
    return np.arange(1, 2 * TILE_ROWS, 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
