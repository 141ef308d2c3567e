"""The rows of each format of file."""
