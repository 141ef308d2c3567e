"""Files on a disk as a source, whatever their format."""
