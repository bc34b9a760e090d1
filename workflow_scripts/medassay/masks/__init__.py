"""Label maps in, overlaps and distances out. Only two passes touch every voxel, however many structures there are."""
