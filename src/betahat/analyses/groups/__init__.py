"""A regression for each group of rows."""
