"""Rule `audit_leakage`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from medassay.errors import InputError, Problem
from medassay.gates.design import audit_design
from medassay.gates.pixels import with_pixel_verdicts
from medassay.gates.split import audit_not_run, audit_split
from medassay.gates.verdicts import Claim, GateResult
from medassay.io.cohort import Cohort
from medassay.io.roster import Roster
from medassay.io.trained_on import read_trained_on
from medassay.io.write import read_json, write_json
from medassay.phrases import sentences
from medassay.settings import Assessment, Model
from medassay.steps.records import Record, load_cohort, load_roster, require_unchanged
from medassay.workflow import layout
from medassay.workflow.layout import Place


@dataclass(frozen=True)
class Audit:
    split: GateResult
    design: GateResult
    unreadable: dict[str, tuple[Problem, ...]]  # a model's bad `trained_on` stops that model alone


def audit(
    cohort: Cohort, roster: Roster, settings: Assessment, trained_on: Mapping[str, str], pixels: Mapping[str, Any]
) -> Audit:
    lists, unreadable = {}, {}
    for model, path in trained_on.items():
        try:
            lists[model] = read_trained_on(path, settings, roster)
        except InputError as error:
            unreadable[model] = error.problems
    split = audit_split(
        roster,
        scope=settings.patient_scope,
        require_seed=not settings.split_source,
        trained_on=lists,
        held_out={"test", *cohort.evaluate_on} - {"train"},
    )
    if pixels:
        split = with_pixel_verdicts(split, pixels, published=settings.split_source == "published")
    origin = f"The split is {settings.split_source}." if settings.split_source else ""
    seed = f"The split's seed is {roster.seed}." if roster.seed is not None else ""
    split, waivers = replace(split, basis=sentences(split.basis, origin, seed)), settings.waivers
    return Audit(split.with_waivers(waivers), audit_design(cohort, settings).with_waivers(waivers), unreadable)


def own_overlap(model: Model, cohort: Cohort, roster: Roster, settings: Assessment) -> list[Claim]:
    """A release's `trained_on`, which stops that release alone."""
    if not (model.is_release and model.trained_on):
        return []
    found = audit(cohort, roster, settings, {model.name: model.trained_on}, {})
    if found.unreadable:
        raise InputError(*found.unreadable[model.name])
    if (gap := found.split.not_checked.get("PATIENT_OVERLAP")) and not found.split.fails and "`trained_on`" in gap:
        raise InputError(Problem(model.trained_on, "", gap.rstrip("."), "Write the ids as the cases table does."))
    return [claim for claim in found.split.claims if claim.verdict == "PATIENT_OVERLAP"]


def run(place: Place) -> None:
    ticket, pixels = read_json(place(layout.COHORT_TICKET)), Record.load(place(layout.PIXELS_RECORD))
    skipped = pixels.skipped
    if skipped:
        found = Audit(audit_not_run(skipped), GateResult.not_run("design", skipped), {})
    else:
        cohort, roster = load_cohort(place), load_roster(place)
        found = audit(cohort, roster, Assessment(**ticket["settings"]), ticket["trained_on"], pixels.content)
        skipped = "The leakage audit failed, so nothing was computed." if found.split.fails else ""
    require_unchanged(place, ticket)
    write_json(place(layout.SPLIT_GATE), found.split.to_json())
    unreadable = {model: list(map(asdict, problems)) for model, problems in found.unreadable.items()}
    Record(
        skipped,
        content={
            "design": found.design.to_json(),
            "unreadable": unreadable,
            "copied_cases": pixels.content.get("cases", []),
        },
    ).save(place(layout.AUDIT_RECORD))
