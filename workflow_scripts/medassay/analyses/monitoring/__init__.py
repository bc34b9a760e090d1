"""Whether a model still works as dated cases and late labels arrive."""
