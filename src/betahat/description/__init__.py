"""What a table holds, column by column, before any model."""

from betahat.description.describing import describe_table
from betahat.description.records import (
    ColumnDescription,
    Correlations,
    Distribution,
    TableDescription,
)

__all__ = [
    "ColumnDescription",
    "Correlations",
    "Distribution",
    "TableDescription",
    "describe_table",
]
