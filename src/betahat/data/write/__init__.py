"""Writing tables of results to files."""
