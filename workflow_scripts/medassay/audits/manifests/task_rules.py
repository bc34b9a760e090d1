"""The form in which a task tells the metrics gate what its manifest must report."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from medassay.audits.manifests.metrics_manifest import METRIC_SYNONYMS, METRICS, Declaration
from medassay.stats.metric import Metric
from medassay.verdicts import Rule


@dataclass(frozen=True)
class Check:
    """One requirement on a metrics manifest.

    Args:
        code: The code of the verdict on a manifest that fails it.
        rule: That verdict's severity and words.
        fails: Tells whether a declaration fails it.
        minor_beside_unlisted_metric: Whether the verdict is only Minor where the manifest has an `other:` metric, since
            that may be the kind of metric that the check asks for.
    """

    code: str
    rule: Rule
    fails: Callable[[Declaration], bool]
    minor_beside_unlisted_metric: bool = False


@dataclass(frozen=True)
class ManifestRules:
    """One task family's rules. `ManifestRules()` serves a family that has none: it gets the shared checks only.

    Args:
        checks: What its manifest must report, in the order of the verdicts.
        average_precision_means: The metric that a results text reports when it says "average precision".
        own_metrics: The names that its manifests may list beside those that any manifest may.
        own_synonyms: Other spellings, in lower case with `_`, each with the name that it stands for in this family.
        own_phrases: By metric, the regular expression by which a results text names it. They ignore letter case, see
            a space for each hyphen, and are tried in their order before the shared ones.
    """

    checks: tuple[Check, ...] = ()
    average_precision_means: str = "auprc"
    own_metrics: tuple[str, ...] = ()
    own_synonyms: Mapping[str, str] = field(default_factory=dict)
    own_phrases: Mapping[str, str] = field(default_factory=dict)

    @property
    def metrics(self) -> tuple[str, ...]:
        """Every name that its manifests may list."""
        return tuple(dict.fromkeys([*METRICS, *self.own_metrics]))

    @property
    def synonyms(self) -> dict[str, str]:
        """Every other spelling that its manifests may use."""
        return {**METRIC_SYNONYMS, **self.own_synonyms}

    def listed_names(self, computed: Iterable[Metric]) -> list[str]:
        """Returns a manifest's `metrics` for these computed metrics. A metric at a level counts under its own name."""
        names = {metric.base_name if metric.level else metric.name for metric in computed}
        listed = {self.synonyms.get(name, name) for name in names}
        return [name for name in self.metrics if name in listed]

    @property
    def codes(self) -> tuple[str, ...]:
        """The codes of the verdicts that its checks give."""
        return tuple(check.code for check in self.checks)
