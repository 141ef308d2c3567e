"""The search for a model among a formula's terms, on the triangle of all of them."""

from betahat.selection.chosen import selected_note
from betahat.selection.plan import CRITERIA, METHODS

__all__ = ["CRITERIA", "METHODS", "selected_note"]
