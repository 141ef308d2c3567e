"""The tables that come before a regression: reliability, loadings, correlations, "Table 1"."""
