"""Whether a fit can be trusted: one check a function."""
