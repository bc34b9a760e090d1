"""Label maps against their references, structure by structure."""
