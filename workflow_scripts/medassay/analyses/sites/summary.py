"""`site_summary.json`: the one file that a hospital sends, so that its results can be pooled with others'."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from medassay import __version__
from medassay.analyses.sites.conventions import conventions_of
from medassay.analyses.sites.evidence import Evidence
from medassay.analyses.sites.options import SiteOptions
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.stage import TO_SEND, evidence_in
from medassay.analyses.sites.values import rows_of
from medassay.evaluation.slices import EVERYONE
from medassay.report.results import Results
from medassay.report.verdict import PATIENT_OVERLAP, claims_with_models

KIND = "medassay site summary"
# What a pooled report needs of a metric's record. The rest is left out, so that the record is free to grow.
_METRIC_FIELDS = ("name", "label", "better", "ideal", "lowest", "highest", "rounding", "variant_of", "level")


@dataclass(frozen=True)
class Contribution:
    """What one input of `medassay pool` gives for one model.

    Attributes:
        source: The file or folder, for messages.
        conventions: None for a table of published estimates, which states none.
        cautions: What a reader of the pooled report should know of this input, each as the rest of a sentence.
        cases: Each case's rows of `per_case.csv` by its id, where the input is a folder that has that file.
    """

    source: str
    evidence: Evidence
    model: str = ""
    conventions: dict[str, Any] | None = None
    created: str = ""
    is_synthetic: bool = False
    cautions: list[str] = field(default_factory=list)
    cases: dict[tuple[str, str], list[tuple[str, ...]]] = field(default_factory=dict)


def summary_to_send(results: Results, status: str) -> dict[str, Any]:
    """Returns the file's content. A run that did not pass gives its status, and no result."""
    stated = results.provenance["config"]["assessments"][results.settings.name]
    models = {}
    for model in results.measured if status == "passed" else ():
        if evidence := evidence_in(model.figures, TO_SEND):
            whole = rows_of(model.estimates, evidence.split, EVERYONE)
            models[model.name] = {
                "conventions": conventions_of(stated, model.name, whole, evidence.keys[0], model.about),
                "split": evidence.split,
                "keys": evidence.keys,
                "target_names": evidence.target_names,
                "metrics": {
                    name: {key: getattr(metric, key) for key in _METRIC_FIELDS}
                    for name, metric in evidence.metrics.items()
                },
                "sites": [asdict(site) for site in evidence.sites],
            }
    return {
        "kind": KIND,
        "version": __version__,
        "created": results.provenance["created"][:10],
        "status": status,
        "synthetic": results.provenance["synthetic"],
        "smallest_count": SiteOptions.of(results.settings).smallest_count,
        "level": results.bootstrap.level,
        "waived": sorted({claim.verdict for claim in claims_with_models(results) if claim.waived}),
        "patient_overlap_checked": results.split_gate.ran and PATIENT_OVERLAP not in results.split_gate.not_checked,
        "models": models,
    }


def contribution_of(summary: dict[str, Any], model: str, source: str) -> Contribution:
    """Reads one model from a summary that fits its schema. Numbers that no run could have written raise ValueError."""
    content = summary["models"][model]
    fields = {key: content[key] for key in ("keys", "metrics", "sites", "split", "target_names")}
    evidence = Evidence.from_json({**fields, "level": summary["level"], "without_site": []})
    _require_consistent(evidence)
    return Contribution(
        source,
        evidence,
        model,
        content["conventions"],
        summary["created"],
        summary["synthetic"],
        cautions_for(summary["waived"], patient_overlap_checked=summary["patient_overlap_checked"]),
    )


def _require_consistent(evidence: Evidence) -> None:
    values = [value for site in evidence.sites for value in site.values]
    if not {metric for _, metric in (*evidence.keys, *(value.key for value in values))} <= evidence.metrics.keys():
        raise ValueError("a value is of a metric that the file does not describe")
    for value in values:
        scale = PoolingScale.of(evidence.metrics[value.metric])
        numbers = [value.estimate, value.ci_low, value.ci_high, value.se, *(value.stand_in or ())]
        is_poolable = value.estimate is not None and math.isfinite(scale.forward(value.estimate))
        if not all(math.isfinite(number) for number in numbers if number is not None) or (value.se and not is_poolable):
            raise ValueError(f"a value of {value.metric} is impossible")


def cautions_for(waived: list[str], *, patient_overlap_checked: bool) -> list[str]:
    cautions = [f"the failed check {code} was waived" for code in waived]
    if not patient_overlap_checked:
        cautions.append("overlap between the training patients and the evaluated patients could not be checked")
    return cautions
