"""What a table holds, column by column, before any model."""

from betahat.analyses.describe.describing import describe_table
from betahat.analyses.describe.description import (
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
