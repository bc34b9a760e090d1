"""Generated images against real ones, within regions, and as readers scored them."""
