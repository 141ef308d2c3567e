"""The seam: what an estimator gives, and the model, errors and predictions made from that."""
