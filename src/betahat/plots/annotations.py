"""Where the names of dots go, so that none covers another name or a named dot."""

from collections.abc import Iterator, Sequence

import numpy as np

from betahat.plots.figure import Annotations, Panel, Points
from betahat.plots.style import Dots


def place_names(
    panel: Panel,
    mark: Annotations,
    name_widths: Sequence[float],
    size: float,
    widths: Sequence[float],
    height: float,
) -> Iterator[tuple[int, float, float]]:
    """Each name that finds room, and the step from its dot to the middle of its left edge.

    All lengths are in points. A name must have room at each of the `widths` that the axes may take.
    """
    (x0, x1), (y0, y1) = panel.limits()
    # Each x has an entry for every width.
    xs = np.outer((np.asarray(mark.x) - x0) / (x1 - x0), widths)
    ys = (np.asarray(mark.y) - y0) / (y1 - y0) * height
    taken = [(x - 2, x + 2, y - 2, y + 2) for x, y in zip(xs, ys, strict=True)]
    for i, (width, radius) in enumerate(zip(name_widths, _radii(panel, mark), strict=True)):
        beside, above = radius + 3, radius + size - 2
        for dx, dy in (beside, 0), (-beside - width, 0), (-width / 2, -above), (-width / 2, above):
            left, bottom = xs[i] + dx, ys[i] + dy - size / 2
            right, top = left + width, bottom + size
            covers = (
                b < top and bottom < t and ((a < right) & (left < z)).any() for a, z, b, t in taken
            )
            if (left >= 0).all() and (right <= widths).all() and not any(covers):
                taken.append((left, right, bottom, top))
                yield i, dx, dy
                break


def _radii(panel: Panel, mark: Annotations) -> list[float]:
    """Of the dots that are named, which are wide where their area shows a number."""
    radii: dict[tuple[float, float], float] = {}
    for points in panel.marks:
        if isinstance(points, Points) and points.sizes is not None:
            spots = zip(points.x, points.y, strict=True)
            radii |= dict(zip(spots, (Dots.of(points).diameters / 2).tolist(), strict=True))
    return [radii.get(spot, 2.0) for spot in zip(mark.x, mark.y, strict=True)]
