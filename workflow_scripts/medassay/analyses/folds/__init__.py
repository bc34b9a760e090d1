"""A cross-validation fold by fold. Its numbers come with every task's own, from `evaluation/slices.py`."""
