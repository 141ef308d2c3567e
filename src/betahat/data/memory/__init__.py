"""Tables and arrays in memory as sources."""
