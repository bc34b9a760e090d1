"""What the metrics stage notes of one site's cases. It holds exact counts, and so never leaves the working files."""

from dataclasses import dataclass, field

from medassay.stats.metric import Metric

FACTS = "site_facts"  # their key among a split's figures

Sides = tuple[int, int | None]  # the patients with a class, and those without it where they count


@dataclass(frozen=True)
class SiteFacts:
    """The dicts are by target.

    Attributes:
        subgroup: That of the site's rows in `metrics.csv`.
        sides_by_metric: For a metric that rests on fewer patients than `sides` has, such as one at a horizon.
        gives_calls: Whether the scores have only two values, so that an AUROC is made of the counts of a 2 x 2 table.
        auroc_errors: DeLong's standard errors, on the AUROC's own scale.
    """

    subgroup: str
    n_patients: int
    n_cases: int
    case_list_sha256: str = ""
    sides: dict[str, Sides] = field(default_factory=dict)
    sides_by_metric: dict[str, dict[str, Sides]] = field(default_factory=dict)
    is_classifier: bool = False
    has_exclusive_classes: bool = False
    gives_calls: bool = False
    auroc_errors: dict[str, float] = field(default_factory=dict)
    log_oe_errors: dict[str, float] = field(default_factory=dict)
    expected_events: dict[str, float] = field(default_factory=dict)

    def sides_of(self, target: str, metric: Metric) -> Sides | None:
        return self.sides_by_metric.get(metric.name, self.sides).get(target)

    def n_behind(self, target: str, metric: Metric) -> int:
        """Returns the number of patients that the metric `rests_on`."""
        sides = self.sides_of(target, metric)
        if sides is None or metric.rests_on == "everyone":
            return self.n_patients
        positives, negatives = sides
        if metric.rests_on == "negatives":
            return self.n_patients if negatives is None else negatives
        if metric.rests_on == "positives" or negatives is None:
            return positives
        return min(positives, negatives)
