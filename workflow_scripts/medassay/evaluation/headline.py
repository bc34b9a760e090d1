"""The figure that a study leans on."""

from collections.abc import Sequence

from medassay.audits.design.options import DesignOptions
from medassay.audits.manifests.fields import fold
from medassay.audits.manifests.metrics_manifest import METRIC_SYNONYMS
from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import EVERYONE
from medassay.evaluation.task import Task
from medassay.settings import Assessment
from medassay.stats.estimates import Estimate

# What users write in a config, with the name that `metrics.csv` has for it.
_SYNONYMS = {**METRIC_SYNONYMS, "assd": "assd", "surface_distance": "assd", "froc": "cpm"}


def metric_named(name: str, usual: tuple[str, str], estimates: Sequence[Estimate]) -> str | None:
    """The computed metric that a config's word stands for, if any.

    Args:
        usual: The target and the metric of the task's own headline. It may be named without its level.
    """
    wanted = _SYNONYMS.get(fold(name), fold(name))
    metrics = {row.metric: row.definition for row in estimates}
    for metric in metrics:
        if fold(metric) == wanted:
            return metric
    headline = metrics.get(usual[1])
    if usual[1] == wanted or (headline and headline.level and headline.base_name == wanted):
        return usual[1]
    return None


def find_metric(name: str, usual: tuple[str, str], estimates: Sequence[Estimate]) -> tuple[str, str] | None:
    """The same, after the target that sums it up. None where no target does."""
    metric = metric_named(name, usual, estimates)
    if metric is None:
        return None
    targets = {row.target for row in estimates if row.subgroup == EVERYONE and row.metric == metric}
    for summary in (usual[0], "all", "macro"):
        if summary in targets:
            return summary, metric
    return (targets.pop(), metric) if len(targets) == 1 else None


def headline_of(task: Task, cohort: Cohort, settings: Assessment, estimates: Sequence[Estimate]) -> tuple[str, str]:
    """The target and the metric of the design's `headline_metric` where it was computed, and otherwise the task's."""
    return _stated_or(task.headline(cohort, estimates), settings, estimates)


def criterion_of(task: Task, cohort: Cohort, settings: Assessment, estimates: Sequence[Estimate]) -> tuple[str, str]:
    """Likewise, what a release criterion is about unless it says otherwise."""
    return _stated_or(task.default_criterion(cohort, estimates), settings, estimates)


def _stated_or(usual: tuple[str, str], settings: Assessment, estimates: Sequence[Estimate]) -> tuple[str, str]:
    stated = DesignOptions.of(settings).design.headline_metric
    return (stated and find_metric(stated, usual, estimates)) or usual
