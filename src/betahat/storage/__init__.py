"""The model file, as docs/model-file.md describes it."""
