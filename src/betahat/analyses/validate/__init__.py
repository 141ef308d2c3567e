"""How well a model predicts rows that it has not seen, and what would predict them better."""
