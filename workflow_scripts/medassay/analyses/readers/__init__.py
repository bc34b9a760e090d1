"""Reader studies: a model against radiologists, and radiologists with and without it."""
