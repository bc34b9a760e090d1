"""Rule `write_manifest`: every stage's numbers in one table, and a manifest of those that have a value."""

from dataclasses import astuple

from medassay.gates.metrics_manifest import METRIC_SYNONYMS, METRICS
from medassay.io.write import read_json, write_csv, write_json
from medassay.settings import Assessment
from medassay.stats.estimates import COLUMNS
from medassay.steps.downstream import downstream_evidence
from medassay.steps.evaluation import load_estimates
from medassay.steps.records import Record, load_cohort
from medassay.tasks import load_task
from medassay.tasks.slices import EVERYONE
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    ticket = read_json(place(layout.MODEL_TICKET))
    task = load_task(Assessment(**ticket["settings"]))
    skipped, estimates = Record.load(place(layout.CALIBRATION_RECORD)).skipped, load_estimates(place)
    write_csv(place(layout.METRICS), COLUMNS, map(astuple, estimates))

    manifest = {"task": task.family, "metrics": [], "ci_reported": False, "notes": skipped}
    if not skipped:
        cohort = load_cohort(place)
        headline_split = cohort.evaluate_on[0]
        defined = [
            row
            for row in estimates
            if (row.cohort, row.subgroup) == (headline_split, EVERYONE) and row.estimate is not None
        ]
        computed, headline = {_listed_name(row.metric) for row in defined}, task.headline(cohort, defined)
        manifest |= {
            "metrics": [name for name in METRICS if name in computed],
            "ci_reported": any((row.target, row.metric) == headline and row.ci_low is not None for row in defined),
            "notes": f"Written from the values computed on {headline_split!r}.",
            **task.manifest_fields(cohort, defined),
        }
        if task.family == "generative":
            manifest["generative"] = {"downstream_task": downstream_evidence(place, ticket).tasks}
    write_json(place(layout.MANIFEST), manifest)


def _listed_name(metric: str) -> str:
    name = metric.partition("@")[0]
    return {**METRIC_SYNONYMS, "cpm": "froc"}.get(name, name)
