"""Linear regression with its full statistics."""
