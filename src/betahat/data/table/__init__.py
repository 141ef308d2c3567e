"""Finding the table among a file's rows: its headings, and the rows that are not data."""
