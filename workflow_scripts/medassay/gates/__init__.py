"""Evidence in, verdicts out. Only the standard library is imported here."""
