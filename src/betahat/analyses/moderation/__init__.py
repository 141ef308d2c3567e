"""How one predictor's effect depends on another: simple slopes, and where they are significant."""
