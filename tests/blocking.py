"""A source whose blocks are as short as a test likes."""

import copy
from collections import Counter
from dataclasses import dataclass, replace

from betahat.data.sources import open_source


@dataclass
class _Part:
    inner: object
    length: int

    def blocks(self):
        for block in self.inner.blocks():
            for start in range(0, block.size, self.length):
                rows = slice(start, min(start + self.length, block.size))
                yield replace(
                    block,
                    size=rows.stop - start,
                    cells={name: block.cells[name][rows] for name in block.cells},
                    start=block.start + start,
                    marks=Counter() if start else block.marks,
                )


def reblocked(data, length):
    whole = open_source(data)
    source = copy.copy(whole)
    source.parts = lambda columns: [_Part(part, length) for part in whole.parts(columns)]
    return source
