"""A YAML file to validated settings."""
