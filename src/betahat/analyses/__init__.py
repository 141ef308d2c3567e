"""What is done with models beyond one fit. Each package has its result and its tables."""
