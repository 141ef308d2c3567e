"""Seeded tables of figures: clean ones of many sorts, and ones with totals put in."""

import numpy as np
import polars as pl


def _column(sort, rng, n):
    steps = np.arange(n)
    match sort:
        case "counts":
            return rng.poisson(rng.choice([0.3, 1, 3, 10]), n)
        case "likert":
            return rng.integers(1, rng.choice([6, 8]), n)
        case "cumulative":
            return rng.poisson(rng.choice([1, 20, 500]), n).cumsum()
        case "doubling":
            ratio = rng.choice([2, 2, (1 + 5**0.5) / 2, 3])
            return (rng.choice([1, 1.37, 125]) * ratio ** (steps % 30)).round(rng.integers(3))
        case "skewed":
            return rng.lognormal(rng.uniform(0, 9), rng.uniform(0.5, 2.5), n).round(rng.integers(3))
        case "prices":
            return rng.choice([500, 1000, 1500, 4900, 9900, 14800, 19800], n) * rng.integers(
                1, 4, n
            )
        case "sparse":
            return rng.integers(1, 5000, n) * (rng.random(n) < 0.3)
        case "offset":
            return (1e9 + rng.normal(0, 10 ** rng.uniform(0, 6), n)) * (rng.random(n) < 0.8)
        case "unrounded":
            return rng.exponential(10.0 ** rng.integers(-12, 9), n)
        case "ratios":
            return rng.geometric(0.02, n) / rng.choice([3171, 1279, 977], n, p=[0.8, 0.1, 0.1])
        case "uniform":
            return rng.integers(0, 10 ** rng.integers(2, 6), n)
    return rng.normal(rng.choice([0, 50]), 10, n).round(rng.integers(5))


SORTS = [
    "counts",
    "likert",
    "cumulative",
    "doubling",
    "skewed",
    "prices",
    "sparse",
    "offset",
    "unrounded",
    "ratios",
    "uniform",
    "normal",
]


def clean(seed, rows):
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 2, 2, 3, 4, 6, 10, 20])
    sorts = rng.choice(SORTS, width if rng.random() < 0.4 else 1)
    table = np.column_stack([_column(sorts[i % len(sorts)], rng, rows) for i in range(width)]) * 1.0
    match rng.integers(8):
        case 0:  # Columns worked out from others.
            table = np.column_stack(
                [table, table.sum(1), 2 * table[:, 0], (1.1 * table[:, 0]).round()]
            )
        case 1:  # Ranked, with the largest at an end.
            table = table[np.argsort(table[:, 0] * rng.choice([-1, 1]))]
        case 2:  # Rows that repeat.
            table = table[np.sort(rng.integers(0, rows, rows))]
        case 3:  # Rows that are the same in most columns.
            table = np.where(rng.random((rows, 1)) < 0.5, table[:, :1], table)
        case 4:
            table[rng.random(table.shape) < 0.1] = np.nan
    return table


def with_totals(rng, sizes, width=2, above=False, high=400):
    """A table, and which rows are totals. `sizes` has the parts of a group at each level."""
    if not sizes:
        return rng.integers(high // 20, high, (1, width)) * 1.0, [False]
    parts = [with_totals(rng, sizes[1:], width, above, high) for _ in range(sizes[0])]
    rows, is_total = np.vstack([p[0] for p in parts]), [t for p in parts for t in p[1]]
    total = rows[~np.array(is_total)].sum(0)
    if above:
        return np.vstack([total, rows]), [True, *is_total]
    return np.vstack([rows, total]), [*is_total, True]


LEVELS = [
    ["Poor", "Average", "Good"],
    ["Shell", "Total", "Esso", "BP"],
    ["1단계", "2단계", "기계", "회계"],
    ["a", "b", "c", "d", "e", ""],
    ["MN", "SD", "All", "Max"],
]


def clean_text(seed, rows):
    """A clean table as CSV, perhaps with labels whose levels sound like totals."""
    rng, table = np.random.default_rng(seed + 1), clean(seed, rows)
    frame = pl.DataFrame(
        table, [f"x{i}" for i in range(table.shape[1])], orient="row", nan_to_null=True
    )
    frame = frame.with_columns(cells.cast(pl.Int64) for cells in frame if _is_whole(cells))
    labels = [f"r{row}" for row in range(rows)]
    if rows > 11 and rng.random() < 0.6:
        labels = rng.permutation(np.resize(LEVELS[rng.integers(len(LEVELS))], rows))
    if frame.width < 3 or frame.null_count().sum_horizontal().item() or rng.random() < 0.7:
        frame.insert_column(0, pl.Series("name", labels))
    filled = frame.select(pl.any_horizontal(pl.all().cast(pl.String) != "").sum()).item()
    return frame.write_csv(), filled


def clean_panel(seed, places, years):
    """A clean table with a row for each place and year, in either order, as CSV."""
    rng = np.random.default_rng(seed + 2)
    # A place's figures may be unrelated from year to year, or the same, or drift.
    match rng.integers(3):
        case 0:
            table = clean(seed, places * years)
        case 1:
            table = clean(seed, places).repeat(years, 0)
        case _:
            table = clean(seed, places).repeat(years, 0)
            table = (table * rng.normal(1, 0.03, (places * years, 1))).round()
    frame = pl.DataFrame(table, orient="row", nan_to_null=True)
    frame.insert_column(0, pl.Series("year", np.tile(2000 + np.arange(years), places)))
    frame.insert_column(0, pl.Series("name", [f"p{row // years}" for row in range(len(table))]))
    frame = frame.sort("year", maintain_order=True) if rng.random() < 0.5 else frame
    return frame.write_csv(), len(frame)


def _is_whole(cells):
    return ((cells == cells.round()) & (cells.abs() < 1e15)).all()
