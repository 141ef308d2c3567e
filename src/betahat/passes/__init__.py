"""Visiting blocks: each is reduced to a small state, and the states are merged in order."""
