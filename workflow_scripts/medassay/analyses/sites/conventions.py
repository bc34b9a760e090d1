"""The settings that must be the same at every site, if their results are to be one quantity."""

from collections.abc import Mapping
from typing import Any

from medassay.analyses.sites.evidence import Key
from medassay.analyses.sites.values import Rows, is_single_class
from medassay.tasks import options_class, package_of

# These say how a site's own files are read, or change no figure that is pooled. Every other key of a task is compared.
_LOCAL_KEYS = {
    *("reference", "ignore", "medmnist", "export", "downstream", "batch_size"),
    *("grid_tolerance_mm", "resample", "spacing", "image_size"),
    *("classes", "class_aliases", "positive", "negative_label", "ignore_classes", "structures"),
    *("ece_bins", "size_bins", "decision_thresholds", "risk_groups", "risk_groups_from", "tolerance"),
}
_NAMES = ("finding", "outcome")  # they are compared only between the sites that state them
_OF_A_MODEL = ("threshold", "cut_points", "candidates")
_FOUND_IN_THE_FILES = ("distance_unit", "size_unit", "budget", "measure")


def conventions_of(
    stated: Mapping[str, Any], model: str, whole: Rows, headline: Key, about: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Returns one model's conventions as plain JSON, with the defaults filled in and without any path.

    Args:
        stated: The assessment's config, as `provenance.json` records it.
        whole: The model's rows of `metrics.csv` for the whole evaluated set.
        about: What the task's scoring found of the files.
    """
    options = options_class(package_of(stated["task"], is_medmnist="medmnist" in stated))
    given = {key: stated[key] for key in options.model_fields if key in stated}
    values = options.model_validate(given).model_dump(mode="json")
    conventions = {
        "task": stated["task"],
        "classes": sorted({target for target, _ in whole if is_single_class(target)}),
        **{key: value for key, value in values.items() if key not in _LOCAL_KEYS and key not in _NAMES},
        **{key: values[key].casefold() for key in _NAMES if values.get(key)},
        **{key: value for key, value in (about or {}).items() if key in _FOUND_IN_THE_FILES},
    }
    if headline[1] == "ece":  # the only figure that the bins change
        conventions["ece_bins"] = values["ece_bins"]
    of_model = stated.get("models", {}).get(model, {})
    for key in _OF_A_MODEL:
        if key in options.per_model.model_fields:
            conventions[key] = of_model.get(key, conventions.get(key))
    # One rule, such as Youden's, gives each site another threshold. So it is the numbers that must agree.
    if applied := {target: row.estimate for (target, metric), row in whole.items() if metric == "threshold"}:
        conventions["threshold"] = applied
    portable: dict[str, Any] = _portable(conventions)
    return portable


def _portable(value: Any) -> Any:
    """Paths are absolute by now, which is how they are known at any depth."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if abs(value) != float("inf") else str(value)
    return "a file" if isinstance(value, str) and value.startswith("/") else value
