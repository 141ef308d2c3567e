"""From a design and passes to a fitted model, and from that to predictions."""
