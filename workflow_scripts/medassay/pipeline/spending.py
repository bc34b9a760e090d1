"""What the ledger says of an error budget: which comparisons a test set has judged, and at what error rates."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from medassay.analyses.release.budget import usual_rate
from medassay.pipeline.hashes import content_hash
from medassay.pipeline.ledger import Entry
from medassay.settings import Bootstrap

# A change to these gives a candidate no second chance, so it makes no new comparison.
_NO_SECOND_CHANCE = ("waivers", "error_budget", "planned_candidates", "expected_gain", "resamples", "level")
_DECIDED = ("replace", "keep", "inconclusive")


def comparison_hash(candidate: Mapping[str, Any], baseline_settings: Mapping[str, Any] | None) -> str:
    """Identifies a comparison by its data and its rules. The models' names play no part.

    Args:
        candidate: Its line of the ledger.
        baseline_settings: The `model` of the baseline's plan, which has its threshold.
    """
    plan = _without(candidate["plan"], _NO_SECOND_CHANCE)
    plan["design"] = plan.get("design", {}).get("headline_metric")  # which a criterion may default to
    if '"subgroup"' not in json.dumps(plan.get("release")):
        # `data` has a hash for each subgroup factor, beside those of the folds and of the tuning set.
        data = {name: digest for name, digest in plan.get("data", {}).items() if name.startswith(("folds", "tuning"))}
        plan = {**_without(plan, ("subgroups",)), "data": data}
    files = [candidate[key] for key in ("predictions_sha256", "baseline_sha256", "test_set_sha256", "labels_sha256")]
    return content_hash(json.dumps([files, plan, baseline_settings], sort_keys=True))


def spent_on(test_sets: Collection[str], entries: Sequence[Entry]) -> dict[str, float]:
    """Returns the error rate of each comparison that used one of these sets of cases, by its hash, oldest first.

    One that was made without a budget spent the whole error rate of its confidence level.
    """
    spent: dict[str, float] = {}
    for entry in entries:
        used = {entry["test_set_sha256"], *entry.get("splits_sha256", {}).values()}
        if entry.get("verdict") not in _DECIDED or used.isdisjoint(test_sets):
            continue
        if grant := entry.get("error_budget"):
            comparison, rate = grant["comparison_sha256"], grant["error_rate"]
        else:
            comparison = comparison_hash(entry, _settings_of_the_baseline(entry, entries))
            rate = usual_rate(entry["plan"].get("bootstrap", {}).get("level", Bootstrap.level))
        if rate:
            spent[comparison] = max(rate, spent.get(comparison, 0))
    return spent


def _settings_of_the_baseline(candidate: Entry, entries: Sequence[Entry]) -> Mapping[str, Any] | None:
    wanted = candidate.get("baseline"), candidate.get("baseline_sha256"), _without(candidate["plan"], ("model",))
    for entry in entries:
        if (entry["model"], entry["predictions_sha256"], _without(entry["plan"], ("model",))) == wanted:
            return dict(entry["plan"].get("model", {}))
    return None


def _without(value: Any, keys: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, keys) for key, item in value.items() if key not in keys}
    if isinstance(value, list):
        return [_without(item, keys) for item in value]
    return value
