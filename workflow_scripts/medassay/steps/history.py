"""This run's evaluations, as the ledger records them."""

import math
from pathlib import Path
from typing import Any

from medassay import __version__
from medassay.io.cohort import Cohort
from medassay.io.write import read_json
from medassay.report.results import Results
from medassay.workflow import layout, ledger
from medassay.workflow.hashes import InputHashes, content_hash
from medassay.workflow.layout import Place

_PLANNED = ("task", "evaluate_on", "tune_on", "subgroups", "missing_predictions", "waivers")
_ROUTINE = ("baseline", "candidates", "enforce", "batch_size")  # they change as releases come and go, and move no bar


def record_evaluations(place: Place, results: Results) -> ledger.Ledger:
    cohort, hashes, entries = results.cohort, InputHashes(place(layout.HASHES)), []

    def digest(paths: list[str]) -> str:
        """Of the contents alone, so that moving the files makes no new evaluation."""
        folders = [path for path in paths if Path(path).is_dir()]
        found = list(hashes.of([path for path in paths if path not in folders], folders).values())
        return str(found[0]) if len(found) == 1 else content_hash(found)

    if cohort and results.lead and results.measured:
        settings, members = (
            results.settings,
            [(split, case) for split in cohort.evaluate_on for case in cohort.splits[split]],
        )
        test_set = content_hash([(split, cohort.case_keys[case], cohort.patients[case]) for split, case in members])
        labels = _labels(cohort, members) or digest([*settings.case_folders(), *settings.option_paths()])
        shared = {
            **{key: getattr(settings, key) for key in _PLANNED},
            **settings.options,
            "bootstrap": vars(results.bootstrap),
            "release": read_json(place(layout.REPORT_TICKET))["release"],
        }
        for model in results.measured:
            own, row = model.model, model.find(cohort.evaluate_on[0], *results.lead)
            plan = _portable(
                {**shared, "model": {"scores": own.scores, "threshold": own.threshold, "where": own.where}}
            )
            values = {key: getattr(row, key, None) for key in ("estimate", "ci_low", "ci_high")}
            entries.append(
                {
                    "time": results.provenance["created"],
                    "model": model.name,
                    "predictions_sha256": digest([*own.prediction_paths(), *filter(None, [own.masks])]),
                    "test_set_sha256": test_set,
                    "labels_sha256": labels,
                    "plan_sha256": content_hash(plan),
                    "n_cases": len(members),
                    "headline": {
                        **dict(zip(("target", "metric"), results.lead, strict=True)),
                        **{
                            key: value if value is not None and math.isfinite(value) else None
                            for key, value in values.items()
                        },
                    },
                    "verdict": results.release.get("candidates", {}).get(model.name, {}).get("verdict"),
                    "plan": plan,
                    "version": __version__,
                }
            )
    return ledger.record(place(layout.LEDGER), entries)


def _labels(cohort: Cohort, members: list[tuple[str, int]]) -> str:
    """A classifier's, of the evaluated cases alone."""
    if "positives" not in cohort.reference:
        return ""
    evaluated = {case for _, case in members}
    classes = zip(cohort.reference["targets"], cohort.reference["positives"], strict=True)
    return content_hash(
        sorted((name, [cohort.case_keys[case] for case in own if case in evaluated]) for name, own in classes)
    )


def _portable(value: Any) -> Any:
    """In one order, without blanks, and with a file's name for its path."""
    if isinstance(value, dict):
        kept = {key: _portable(own) for key, own in sorted(value.items()) if key not in _ROUTINE}
        return {key: own for key, own in kept.items() if own is not None and own != []}
    if isinstance(value, list):
        return list(map(_portable, value))
    return Path(value).name if isinstance(value, str) and value.startswith("/") else value
