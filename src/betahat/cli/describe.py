"""`betahat describe`."""

from typing import TYPE_CHECKING, Any

import betahat as bh
from betahat.cli.options import READING, Data, command

if TYPE_CHECKING:
    from betahat.results.base import Result


@command(*READING)
def describe(data: Data, **options: Any) -> "Result":
    """List the columns with their kinds, gaps, ranges and levels."""
    return bh.describe(data, **options)
