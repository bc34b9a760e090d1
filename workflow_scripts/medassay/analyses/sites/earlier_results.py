"""A site's evidence from the rows of its `metrics.csv`, for results that are older than `site_summary.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.analyses.sites.catalogue import metric_called
from medassay.analyses.sites.conventions import conventions_of
from medassay.analyses.sites.disclosure import fit_to_send
from medassay.analyses.sites.evidence import Evidence, Key, Site
from medassay.analyses.sites.facts import Sides, SiteFacts
from medassay.analyses.sites.options import SMALLEST_COUNT
from medassay.analyses.sites.values import Rows, is_single_class, keys_to_pool, rows_of, site_values
from medassay.evaluation.slices import EVERYONE
from medassay.formats.write import from_text_cell
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric
from medassay.tasks import options_class, package_of
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS


def evidence_from_rows(
    cells: Sequence[Mapping[str, str]], stated: Mapping[str, Any], model: str, headline: Key, level: float
) -> tuple[Evidence, dict[str, Any]] | None:
    """Returns the evidence and the conventions, or None where the headline is no metric that this version knows.

    Args:
        cells: The rows of `metrics.csv`. The first is of the headline's split.
        stated: The assessment's config, as `provenance.json` records it.
    """
    package = package_of(stated["task"])
    if not cells or metric_called(headline[1], package) is None:
        return None
    split = cells[0]["cohort"]
    estimates = [_estimate_of(row, package) for row in cells if row["subgroup"] == EVERYONE]
    whole = rows_of(estimates, split, EVERYONE)
    keys = keys_to_pool(headline, whole)
    metrics = {metric: whole[target, metric].definition for target, metric in keys}
    is_classifier = options_class(package).scores_classes
    facts = SiteFacts(
        EVERYONE,
        whole[headline].n_patients,
        whole[headline].n_cases,
        sides=_sides(keys, whole, is_classifier),
        is_classifier=is_classifier,
        has_exclusive_classes=stated["task"] in EXCLUSIVE_TASKS,
    )
    site = Site("", site_values(keys, whole, whole, facts, level), facts.n_patients, split == "train")
    # The pooled report is passed on, so it keeps to the same limit as a summary does.
    site = fit_to_send(site, metrics, facts, SMALLEST_COUNT, level)
    return Evidence(keys, metrics, [site], level, split), conventions_of(stated, model, whole, headline)


def _estimate_of(row: Mapping[str, str], package: str) -> Estimate:
    def number(column: str) -> float | None:
        return float(row[column]) if row[column] else None

    definition = metric_called(row["metric"], package) or Metric.unknown(row["metric"])
    return Estimate(
        cohort=row["cohort"],
        subgroup=row["subgroup"],
        target=from_text_cell(row["target"]),
        definition=replace(definition, name=row["metric"]),
        estimate=number("estimate"),
        ci_low=number("ci_low"),
        ci_high=number("ci_high"),
        unit=row["unit"],
        n_patients=int(row["n_patients"]),
        n_cases=int(row["n_cases"]),
        n_events=int(row["n_events"]) if row["n_events"] else None,
    )


def _sides(keys: Sequence[Key], whole: Rows, is_classifier: bool) -> dict[str, Sides]:
    """The file counts each class's cases and not its patients, so those are taken to be in the same proportion."""
    sides: dict[str, Sides] = {}
    for row in (whole[key] for key in keys if is_single_class(key[0])):
        if is_classifier and row.n_events is not None:
            n_units = row.n_patients if row.unit == "patient" else row.n_cases
            positives = row.n_events * row.n_patients // max(n_units, 1)
            sides.setdefault(row.target, (positives, row.n_patients - positives))
        else:
            sides.setdefault(row.target, (row.n_patients, None))
    return sides
