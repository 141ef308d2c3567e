"""The plots of a fit, each described as data."""
