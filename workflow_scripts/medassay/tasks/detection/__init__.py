"""Detection: marks are matched to lesions once, and the matches are then reduced under patient weights."""
