from betahat.data.blocks import Codes


def read(source, column):
    """All cells of a column, given by name or with its kind, with `None` for a gap."""
    column = source.column(column) if isinstance(column, str) else column
    values = []
    for part in source.parts([column]):
        for block in part.blocks():
            cells = block.cells[column.name]
            if isinstance(cells, Codes):
                values += [
                    None if code < 0 else cells.labels[code] for code in cells.codes.tolist()
                ]
            else:
                values += [None if value != value else value for value in cells.tolist()]
    return values
