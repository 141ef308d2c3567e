"""The effect of a cause that runs by way of mediators, with bootstrap intervals."""
