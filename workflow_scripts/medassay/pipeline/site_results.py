"""Reads what a site gives to `medassay pool`: its summary, or its results folder if that is current and has passed."""

import csv
import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema

from medassay import resources
from medassay.analyses.sites.earlier_results import evidence_from_rows
from medassay.analyses.sites.summary import KIND, Contribution, cautions_for, contribution_of
from medassay.errors import InputError
from medassay.formats.text import read_text, read_user_json, refuse_file
from medassay.formats.write import FORMAT_VERSION
from medassay.phrases import quoted
from medassay.pipeline import layout, status, verify
from medassay.pipeline.hashes import file_hash
from medassay.pipeline.layout import Paths
from medassay.report.verdict import PATIENT_OVERLAP

_RUN_AGAIN = "Run medassay again at that site, and use its new results."


def read_site(path: Path, model: str | None) -> Contribution:
    """Returns one model's results from a summary, a results folder, or one assessment's folder in it.

    Args:
        model: The model's name. It is needed only where there are several.
    """
    if path.is_dir():
        return _read_folder(_assessment_in(path), str(path), model)
    paths = Paths(path.resolve().parent.parent, path.resolve().parent.name)
    if path.resolve() == paths(layout.SITE_SUMMARY) and paths(layout.PROVENANCE).is_file():
        return _read_folder(paths, str(path), model)  # beside its results, it can be checked against them
    return _read_summary(path, str(path), model)


def _assessment_in(folder: Path) -> Paths:
    """A folder that holds only the summary that was sent counts as an assessment's."""
    folder = folder.resolve()
    itself = Paths(folder.parent, folder.name)
    if itself(layout.PROVENANCE).is_file() or itself(layout.SITE_SUMMARY).is_file():
        return itself
    last = status.last_status(folder)
    on_disk = {
        path.parent.name
        for pattern in (layout.PROVENANCE, layout.SITE_SUMMARY)
        for path in folder.glob(pattern.format(assessment="*"))
    }
    names = list(last.get("assessments") or sorted(on_disk))
    if len(names) > 1:
        cause = f"it holds several assessments: {quoted(names)}"
        raise refuse_file(folder, cause, f"Name the folder of one, as in {folder / names[0]}.", code="AMBIGUOUS_INPUT")
    if not names:
        _require_a_pass(folder, last.get("status", "passed"))
        remedy = "Name a results folder, a site_summary.json, or a table of estimates."
        raise refuse_file(folder, "there are no results here", remedy, code="MISSING_FILE")
    return Paths(folder, names[0])


def _read_folder(paths: Paths, source: str, model: str | None) -> Contribution:
    if last := status.last_status(paths.root):
        _require_a_pass(source, last.get("assessments", {}).get(paths.assessment, _without_an_entry(last)))
    summary = paths(layout.SITE_SUMMARY)
    if not paths(layout.PROVENANCE).is_file():
        return _read_summary(summary, source, model)

    provenance = _read_valid(paths(layout.PROVENANCE), "provenance")
    _require_a_pass(source, provenance["status"])
    # Only where the config is at hand too. Results that were sent elsewhere have left their inputs behind.
    inputs = verify.Inputs(paths.root, provenance)
    if inputs.stated is not None and any(inputs.changes()):
        cause = "its config or its inputs have changed since these results were made"
        raise refuse_file(source, cause, f"`medassay verify` lists the changes. {_RUN_AGAIN}", code="STALE_RESULTS")

    folder = paths(layout.PROVENANCE).parent
    recorded = {folder / output["path"]: output["sha256"] for output in provenance["outputs"]}
    if summary in recorded:
        contribution = _read_summary(_as_recorded(summary, recorded), source, model)
    else:
        contribution = _read_earlier_results(paths, provenance, recorded, source, model)
    per_case = paths.of_model(contribution.model)(layout.PER_CASE)
    if not per_case.is_file():
        return contribution
    return replace(contribution, cases=_cases_in(_as_recorded(per_case, recorded), contribution.evidence.split))


def _without_an_entry(last: Mapping[str, Any]) -> str:
    """The status of an assessment that the last run did not get to, or no longer has."""
    return "not current" if last.get("status") in ("passed", "blocked") else str(last.get("status"))


def _read_summary(path: Path, source: str, model: str | None) -> Contribution:
    summary = _read_valid(path, "site_summary")
    _require_a_pass(source, summary["status"])
    try:
        return contribution_of(summary, _chosen_model(summary["models"], model, source), source)
    except ValueError as error:
        raise refuse_file(path, f"this is damaged: {error}", _RUN_AGAIN, code="DAMAGED_FILE") from None


def _read_earlier_results(
    paths: Paths, provenance: Mapping[str, Any], recorded: Mapping[Path, str], source: str, model: str | None
) -> Contribution:
    """Results from before there was a summary have all that is needed in `metrics.csv` and `provenance.json`."""
    folder = paths(layout.PROVENANCE).parent
    names = [path.parent.name for path in recorded if path == paths.of_model(path.parent.name)(layout.METRICS)]
    model = _chosen_model(names, model, source)
    design, leakage = (
        read_user_json(_as_recorded(paths(pattern), recorded)) for pattern in (layout.DESIGN_GATE, layout.SPLIT_GATE)
    )
    stated = provenance["config"]["assessments"][provenance["assessment"]]
    text = read_text(_as_recorded(paths.of_model(model)(layout.METRICS), recorded))
    headline = design["headline"]["target"], design["headline"]["metric"]
    level = provenance["config"]["bootstrap"]["level"]
    found = evidence_from_rows(list(csv.DictReader(text.splitlines())), stated, model, headline, level)
    if found is None:
        cause = f"these results have no site_summary.json, and their {headline[1]} cannot be pooled without one"
        raise refuse_file(folder, cause, _RUN_AGAIN, code="MISSING_FILE")
    cautions = cautions_for(
        sorted(stated.get("waivers", ())), patient_overlap_checked=PATIENT_OVERLAP not in leakage["not_checked"]
    )
    cautions.append("the results are from an earlier medassay, so each standard error was derived from its interval")
    evidence, conventions = found
    return Contribution(
        source, evidence, model, conventions, provenance["created"][:10], provenance["synthetic"], cautions
    )


def _chosen_model(names: Collection[str], wanted: str | None, source: str) -> str:
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or next(iter(names))
    if not names:
        raise refuse_file(source, "it holds the results of no model", _RUN_AGAIN, code="MISSING_MODEL")
    cause = f"it has no model {wanted!r}" if wanted else "it holds several models"
    raise refuse_file(source, cause, f"Choose one of {quoted(names, most=20)} with --model.", code="MISSING_MODEL")


def _require_a_pass(source: str | Path, state: str) -> None:
    causes = {
        "blocked": "these results were blocked by a failed check",
        "error": "the run that was to make these results ended with an error",
        "running": "the run that makes these results has not finished",
        "not current": "these results were left by an earlier run, and are not current",
    }
    if state != "passed":
        remedy = "That site's index.html says why. Resolve it there, run medassay again, and use the new results."
        raise refuse_file(source, causes.get(state, causes["error"]), remedy, code="RESULTS_NOT_PASSED")


def _as_recorded(path: Path, recorded: Mapping[Path, str]) -> Path:
    if not path.is_file():
        raise refuse_file(path, "this result is missing", "Give the whole results folder.", code="MISSING_FILE")
    if file_hash(path) != recorded.get(path):
        raise refuse_file(path, "this result has changed since its run", _RUN_AGAIN, code="STALE_RESULTS")
    return path


def _read_valid(path: Path, schema: str) -> dict[str, Any]:
    content = read_user_json(path)
    if schema == "site_summary" and not (isinstance(content, dict) and content.get("kind") == KIND):
        remedy = "Give the site_summary.json from an assessment's folder, or the results folder itself."
        raise refuse_file(path, "this is not a site's summary", remedy, code="DAMAGED_FILE")
    if error := jsonschema.exceptions.best_match(_validator(schema).iter_errors(content)):
        raise _damaged(path, content, error.json_path)
    valid: dict[str, Any] = content
    return valid


def _damaged(path: Path, content: object, where: str) -> InputError:
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        return refuse_file(path, "this was written by a newer medassay", "Update medassay.", code="DAMAGED_FILE")
    return refuse_file(path, "this is damaged", "Ask the site to send it again.", where=where, code="DAMAGED_FILE")


@cache
def _validator(schema: str) -> jsonschema.Draft202012Validator:
    return jsonschema.Draft202012Validator(json.loads((resources.SCHEMAS / f"{schema}.schema.json").read_text()))


def _cases_in(per_case: Path, split: str) -> dict[tuple[str, str], list[tuple[str, ...]]]:
    cases: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    with per_case.open(encoding="utf-8", newline="") as file:
        for case, patient, cohort, *values in csv.reader(file):
            if cohort == split:
                cases.setdefault((case, patient), []).append(tuple(values))
    return cases
