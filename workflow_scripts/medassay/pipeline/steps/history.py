"""This run's evaluations, as the ledger records them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from medassay import __version__
from medassay.cohort.cohort import Cohort
from medassay.pipeline import ledger
from medassay.pipeline.hashes import content_hash
from medassay.report.results import ModelResults, Results
from medassay.settings import Assessment, Bootstrap, Model
from medassay.tasks import load_task, task_options

# The shared settings that belong to the analysis plan. Every key of a task or an analysis does too.
_PLANNED = ("task", "evaluate_on", "tune_on", "subgroups", "missing_predictions", "waivers", "date_format")
# They change as releases come and go. A candidate's own baseline is recorded beside the plan.
_ROUTINE = ("baseline", "candidates", "enforce", "batch_size")


def record_evaluations(
    path: Path, results: Results, file_digests: Mapping[str, Mapping[str, str]], release: Mapping[str, Any] | None
) -> ledger.Ledger:
    """Adds each measured model to the ledger, unless that evaluation is there already.

    Args:
        file_digests: For each model, the hash of its `predictions` and that of the `reference` standard's files.
        release: The config's `release` block.
    """
    if not (results.cohort and results.lead and results.measured):
        return ledger.record(path, [])
    reference = file_digests[results.measured[0].name]["reference"]
    basis = Basis(results.settings, results.bootstrap, results.cohort, reference, release)
    study = _Study(results, basis, results.lead, file_digests)
    return ledger.record(path, [study.entry_of(model) for model in results.measured])


@dataclass(frozen=True)
class _Study:
    results: Results
    basis: "Basis"
    headline: tuple[str, str]
    file_digests: Mapping[str, Mapping[str, str]]

    def entry_of(self, measured: ModelResults) -> dict[str, Any]:
        model = measured.model
        digests = {other.name: self.file_digests[other.name]["predictions"] for other in self.results.measured}
        decision = self.results.release.get("candidates", {}).get(model.name, {})
        plan = self.basis.plan_of(model)
        return {
            "time": self.results.provenance["created"],
            "model": model.name,
            "predictions_sha256": digests[model.name],
            "baseline": decision.get("baseline"),
            "baseline_sha256": digests.get(decision.get("baseline", "")),
            **self.basis.test_set,
            "plan_sha256": content_hash(plan),
            "n_cases": len(self.basis.evaluated_cases),
            "headline": self._headline_of(measured),
            "verdict": decision.get("verdict"),
            **({"error_budget": decision["error_budget"]} if "error_budget" in decision else {}),
            "plan": plan,
            "version": __version__,
        }

    def _headline_of(self, measured: ModelResults) -> dict[str, Any]:
        target, metric = self.headline
        row = measured.find(self.basis.cohort.evaluate_on[0], target, metric)
        headline: dict[str, Any] = {"target": target, "metric": metric}
        for column in ("estimate", "ci_low", "ci_high"):
            value = getattr(row, column, None)
            headline[column] = value if value is not None and math.isfinite(value) else None
        return headline


@dataclass(frozen=True)
class Basis:
    """The test set and the analysis plan that all of a run's evaluations share."""

    settings: Assessment
    bootstrap: Bootstrap
    cohort: Cohort
    reference_digest: str  # of the reference standard's files
    release: Mapping[str, Any] | None

    @property
    def evaluated_cases(self) -> list[int]:
        return [case for split in self.cohort.evaluate_on for case in self.cohort.splits[split]]

    @cached_property
    def test_set(self) -> dict[str, Any]:
        cohort = self.cohort
        labels = _labels_hash(self.settings, cohort, self.evaluated_cases)
        return {
            "test_set_sha256": _cases_hash(cohort, cohort.evaluate_on),
            "splits_sha256": {split: _cases_hash(cohort, [split]) for split in cohort.evaluate_on},
            "labels_sha256": labels or self.reference_digest,
        }

    def plan_of(self, model: Model) -> dict[str, Any]:
        of_model: dict[str, Any] = {"scores": model.scores, "threshold": model.threshold, "where": model.where}
        if "cut_points" in model.options:
            of_model["cut_points"] = model.options["cut_points"]
        return dict(_portable({**self._shared_plan, "model": of_model}))

    @cached_property
    def _shared_plan(self) -> dict[str, Any]:
        plan = {key: getattr(self.settings, key) for key in _PLANNED}
        wording_keys = task_options(self.settings).wording_keys
        plan |= {key: value for key, value in self.settings.options.items() if key not in wording_keys}
        plan |= {"bootstrap": vars(self.bootstrap), "release": self.release}
        if further_data := self._further_data():
            plan["data"] = further_data
        return plan

    def _further_data(self) -> dict[str, str]:
        """Short hashes of the other data that the results depend on."""
        cohort, hashes = self.cohort, {}
        for name, factor in cohort.factors.items():
            levels = [factor.levels[factor.codes[case]] for case in self.evaluated_cases]
            hashes[f"{name} of the test cases"] = content_hash(levels)
        if cohort.folds:
            hashes["folds of the test cases"] = content_hash(
                [cohort.folds.codes[case] for case in self.evaluated_cases]
            )
        if cohort.tune_on:
            cases = cohort.splits[cohort.tune_on]
            labels = _labels_hash(self.settings, cohort, cases)
            hashes["tuning set"] = content_hash([[cohort.case_keys[case] for case in cases], labels])
        return {name: digest[:12] for name, digest in hashes.items()}


def _cases_hash(cohort: Cohort, splits: list[str]) -> str:
    return content_hash(
        [(split, cohort.case_keys[case], cohort.patients[case]) for split in splits for case in cohort.splits[split]]
    )


def _labels_hash(settings: Assessment, cohort: Cohort, cases: Sequence[int]) -> str:
    """Empty where the reference standard is in files of its own, whose hash then stands for it."""
    if task_options(settings).has_case_files:
        return ""
    return content_hash(load_task(settings).labels_of(cohort, cases))


def _portable(value: Any) -> Any:
    """In one order, without blanks, and with a file's name for its path."""
    if isinstance(value, dict):
        portable = {key: _portable(item) for key, item in sorted(value.items()) if key not in _ROUTINE}
        return {key: item for key, item in portable.items() if item is not None and item != []}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    return Path(value).name if isinstance(value, str) and value.startswith("/") else value
