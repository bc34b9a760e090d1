"""Results by subgroup, and the tests of whether the subgroups differ."""
