"""What each site found. A run, the summary that a site sends and a table of published estimates all give this."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from medassay.stats.metric import Metric

Key = tuple[str, str]  # a target and a metric

# The metrics of calibration that are pooled, by their base names, each with its ideal value.
CALIBRATION = {"oe_ratio": 1.0, "calibration_slope": 1.0, "bias": 0.0}


@dataclass(frozen=True)
class SiteValue:
    """One metric of one target at one site.

    Attributes:
        se: The standard error on the pooling scale. Only a value that has one is pooled.
        left_out: Why it has none, as a clause.
        stand_in: For a value that is left out, a rough estimate and standard error on the pooling scale, with which
            the pooling is repeated to see whether leaving it out mattered.
        n_behind: The patients on whom the value rests, such as the rarer of those with and without the finding.
        is_approximate: Whether it was blurred, so that it gives away no small count.
    """

    target: str
    metric: str
    estimate: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    se: float | None = None
    left_out: str = ""
    stand_in: tuple[float, float] | None = None
    n_behind: int | None = None
    is_approximate: bool = False

    @property
    def key(self) -> Key:
        return self.target, self.metric


@dataclass(frozen=True)
class Site:
    name: str
    values: list[SiteValue]
    n_patients: int | None = None
    was_in_development: bool = False  # whether the model was trained or tuned on patients of this site
    case_list_sha256: str = ""

    def value_of(self, key: Key) -> SiteValue:
        for value in self.values:
            if value.key == key:
                return value
        return SiteValue(*key, left_out="this site did not report it")

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Site":
        values = []
        for value in data["values"]:
            stand_in = value.get("stand_in")
            values.append(SiteValue(**{**value, "stand_in": tuple(stand_in) if stand_in else None}))
        return cls(**{**data, "values": values})


@dataclass(frozen=True)
class Evidence:
    """One model's results at every site.

    Attributes:
        keys: What is pooled. The headline is first.
        metrics: The record of each metric, by its name.
        target_names: What a reader calls a target, where that is not the target itself.
        without_site: The cases whose site is blank, or a word such as `unknown`. They are shown, and not pooled.
    """

    keys: list[Key]
    metrics: dict[str, Metric]
    sites: list[Site]
    level: float = 0.95
    split: str = ""
    target_names: dict[str, str] = field(default_factory=dict)
    without_site: list[Site] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Evidence":
        parsed = {
            "keys": [tuple(key) for key in data["keys"]],
            "metrics": {name: Metric(**metric) for name, metric in data["metrics"].items()},
            "sites": [Site.from_json(site) for site in data["sites"]],
            "without_site": [Site.from_json(site) for site in data["without_site"]],
        }
        return cls(**{**data, **parsed})
