"""The search for a model among a formula's terms."""

from betahat.analyses.select.plan import CRITERIA, METHODS

__all__ = ["CRITERIA", "METHODS"]
