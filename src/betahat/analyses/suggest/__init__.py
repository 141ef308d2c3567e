"""Changes to a formula that predict better."""
