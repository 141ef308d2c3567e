"""A search that applies the best change to a model until none helps."""
