"""What a task gives the comparison of two models, beyond their resampled values."""

from typing import NamedTuple

from medassay.stats.arrays import Floats, Ints


class Test(NamedTuple):
    """A paired difference with a variance of its own."""

    target: str
    metric: str
    method: str
    variance: float
    degrees: float  # of freedom; infinite for a normal law


class Outcomes(NamedTuple):
    """Counts with a row a unit of analysis, and a column a target."""

    targets: list[str]
    patients: Ints
    present: Floats
    found: Floats
    false: Floats | None
