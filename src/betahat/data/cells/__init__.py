"""From the text or values of a column to its kind and its cells."""
