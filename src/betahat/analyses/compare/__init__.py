"""Models of the same rows, each against the one before it."""
