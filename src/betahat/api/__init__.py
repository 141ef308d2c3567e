"""The public names, thin: each reads its options, calls the layers below and wraps the answer."""
