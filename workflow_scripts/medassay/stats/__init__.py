"""Patient weights, intervals and the numerical cores. Nothing here knows about files or tasks."""
