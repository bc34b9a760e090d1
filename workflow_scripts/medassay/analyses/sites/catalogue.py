"""Finds a metric's record from its name, for results that come as a table and so carry no record."""

from functools import cache
from importlib import import_module

from medassay.audits.manifests.metrics_manifest import METRIC_SYNONYMS
from medassay.formats.tables import name_key
from medassay.stats.metric import Metric
from medassay.tasks import task_packages

# As papers write them, in the form of `name_key`.
_IN_PAPERS = {
    "auc": "auroc",
    "rocauc": "auroc",
    "cstatistic": "auroc",
    "cstat": "auroc",
    "oe": "oe_ratio",
    "slope": "calibration_slope",
    "dsc": "dice",
}


def known_metrics() -> list[str]:
    return sorted({metric.name for metric in _records("").values()})


def metric_called(name: str, package: str = "") -> Metric | None:
    """Returns the record of a name such as `AUC`, `dice_median` or `oe_ratio@5`.

    Args:
        package: That of the task whose records come first, since two tasks may have a metric of one name.
    """
    base, _, level = (part.strip() for part in name.partition("@"))
    records, key = _records(package), name_key(base)
    synonyms = {name_key(word): meaning for word, meaning in {**METRIC_SYNONYMS, **_IN_PAPERS}.items()}
    metric = records.get(key) or records.get(name_key(synonyms.get(key, "")))
    if metric is None and key.endswith("median") and (mean := records.get(key.removesuffix("median"))):
        metric = mean.median()
    return metric.at(level, f"at {level}") if metric and level else metric


@cache
def _records(first_package: str) -> dict[str, Metric]:
    packages = [first_package, "medassay.tasks.classification", "medassay.analyses.calibration", *task_packages()]
    records: dict[str, Metric] = {}
    for package in dict.fromkeys(filter(None, packages)):
        if package != "medassay.tasks.medmnist":  # its `auc` is a benchmark's, and not what a paper means by the word
            for value in vars(import_module(f"{package}.metrics")).values():
                if isinstance(value, Metric):
                    records.setdefault(name_key(value.name), value)
    return records
