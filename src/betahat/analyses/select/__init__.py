"""The search for a model among a formula's terms."""
