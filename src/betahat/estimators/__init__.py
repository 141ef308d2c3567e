"""The estimators, and the choice among them."""
