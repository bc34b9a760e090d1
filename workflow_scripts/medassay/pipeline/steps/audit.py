"""Rule `audit_leakage`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from medassay.audits.pixels.gate import with_pixel_verdicts
from medassay.audits.pixels.header_gate import with_header_verdicts
from medassay.audits.split.gate import audit_not_run, audit_split, audit_training_list
from medassay.audits.split.id_findings import FORMS_DIFFER
from medassay.audits.split.overlaps import PATIENT_OVERLAP
from medassay.cohort.all_cases import AllCases
from medassay.cohort.cohort import Cohort
from medassay.cohort.trained_on import read_trained_on
from medassay.errors import InputError, Problem
from medassay.formats.write import write_json
from medassay.phrases import sentences
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.records import Record, load_all_cases, load_cohort
from medassay.settings import Assessment, Model
from medassay.verdicts import Claim, GateResult


@dataclass(frozen=True)
class Audit:
    split: GateResult
    unreadable: dict[str, tuple[Problem, ...]]  # a model's bad `trained_on` stops that model alone


def audit(
    cohort: Cohort, all_cases: AllCases, settings: Assessment, trained_on: Mapping[str, str], pixels: Mapping[str, Any]
) -> Audit:
    lists, unreadable = {}, {}
    for model, path in trained_on.items():
        try:
            lists[model] = read_trained_on(path, settings, all_cases)
        except InputError as error:
            unreadable[model] = error.problems
    # `internal` is for a file of test cases alone, and does not excuse a whole split from stating its seed.
    lists_its_own_training = settings.split_source == "internal" and "train" in cohort.partitions
    split = audit_split(
        all_cases,
        scope=settings.patient_scope,
        require_seed=not settings.split_source or lists_its_own_training,
        trained_on=lists,
        held_out=_held_out(cohort),
        exact_ids=settings.ids == "exact",
        is_medmnist=bool(settings.medmnist) and not settings.cases,
    )
    if pixels:
        split = with_pixel_verdicts(split, pixels, published=settings.split_source == "published")
    if pixels.get("headers"):
        split = with_header_verdicts(split, pixels["headers"])
    origin = f"The split was declared to be {settings.split_source}." if settings.split_source else ""
    seed = f"The random seed of the split is {all_cases.seed}." if all_cases.seed is not None else ""
    split = replace(split, basis=sentences(split.basis, origin, seed))
    return Audit(split.with_waivers(settings.waivers), unreadable)


def overlap_of_release(model: Model, cohort: Cohort, all_cases: AllCases, settings: Assessment) -> list[Claim]:
    """A release's `trained_on`, which stops that release alone."""
    if not (model.is_release and model.trained_on):
        return []
    training = read_trained_on(model.trained_on, settings, all_cases)
    claims = audit_training_list(
        model.name, training, all_cases, _held_out(cohort), settings.patient_scope, exact_ids=settings.ids == "exact"
    )
    claims = GateResult("split", claims, "").with_waivers(settings.waivers).claims
    for claim in claims:
        if claim.verdict == FORMS_DIFFER and not claim.waived:
            remedy = (
                f"Write the ids in the same form as in the cases table, or waive {FORMS_DIFFER} if they come from "
                "another hospital."
            )
            cause, ids = claim.finding.rstrip("."), claim.ids.rstrip(".")
            raise InputError(Problem(model.trained_on, "", cause, remedy, ids, code=FORMS_DIFFER))
    return [claim for claim in claims if claim.fails]


def _without_a_model(split: GateResult) -> GateResult:
    """A study of readers alone has no training data to miss. Its gate still records that no overlap was ruled out."""
    claims = [claim for claim in split.claims if claim.verdict != "SINGLE_PARTITION"]
    if len(claims) == len(split.claims):
        return split
    return replace(split, claims=claims, not_checked={PATIENT_OVERLAP: "There is no model, and so no training data."})


def _held_out(cohort: Cohort) -> set[str]:
    return {"test", *cohort.evaluate_on} - {"train"}


def run(
    job: JobSettings,
    *,
    cohort_record: Path,
    cohort: Path,
    all_cases: Path,
    pixels: Path | None,
    gate: Path,
    record: Path,
) -> None:
    cases_read = Record.load(cohort_record)
    images = Record.load(pixels) if pixels else Record()
    unread = cases_read.skipped or images.skipped
    if unread:
        found, skipped = Audit(audit_not_run(unread), {}), unread
    else:
        found = audit(load_cohort(cohort), load_all_cases(all_cases), job.assessment, job["trained_on"], images.content)
        if not job["has_models"]:
            found = replace(found, split=_without_a_model(found.split))
        skipped = "The leakage audit failed, so nothing was computed." if found.split.fails else ""
    write_json(gate, found.split.to_json())
    content = {
        "why_not_audited": unread,
        "cohort_is_unread": bool(cases_read.problems),
        "unreadable": {model: list(map(asdict, problems)) for model, problems in found.unreadable.items()},
        "copied_cases": images.content.get("cases", []),
    }
    Record(skipped, content=content, gate=found.split).save(record)
