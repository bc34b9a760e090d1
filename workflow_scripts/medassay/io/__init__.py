"""Files to typed values and back. The only place that forgives untidy files."""
