"""Performance across sites: each site alone, their average, and the range to expect at a new one."""
