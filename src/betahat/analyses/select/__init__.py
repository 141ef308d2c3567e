"""The search for a model among a formula's terms, on the triangle of all of them."""

from betahat.analyses.select.plan import CRITERIA, METHODS

__all__ = ["CRITERIA", "METHODS"]
