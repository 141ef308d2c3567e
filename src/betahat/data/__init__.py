"""Tables and files as sources of typed columns, in blocks of rows."""
