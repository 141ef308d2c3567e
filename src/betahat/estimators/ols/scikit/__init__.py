"""The least-squares fit behind a scikit-learn model."""
