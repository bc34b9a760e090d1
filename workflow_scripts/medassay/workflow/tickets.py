"""A ticket holds all that a group of jobs depends on: its slice of the config, its inputs' hashes and the code's.

Snakemake goes by dates and by its own notes in `.snakemake/`, and so misses an edit to imported code, new content with
an old date, a deleted input, and everything once those notes are gone. Here a changed ticket removes the records that
were made from the old one, and a missing file is the one thing that Snakemake always rebuilds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from medassay.config.design import files_of
from medassay.config.load import Config, Entry
from medassay.gates.design import claims_deployment
from medassay.io.seeds import seed_file_beside
from medassay.io.write import read_json, write_json
from medassay.settings import SALIENCY_FILES
from medassay.workflow import batches, layout
from medassay.workflow.hashes import InputHashes, code_hash, content_hash, versions
from medassay.workflow.layout import Group, Place
from medassay.workflow.listing import Listing

Ticket = tuple[Place, Group, dict[str, Any]]


def make_tickets(config: Config, hashes: InputHashes) -> list[Ticket]:
    root = Place(config.output_dir)
    software: dict[str, Any] = {"code": code_hash(), "versions": versions(), "limits": config.limits}
    tickets: list[Ticket] = []
    if config.demo:
        # The demo's files do not exist yet, so the generator's settings stand for them.
        software["demo"] = asdict(config.demo)
        tickets.append((root, layout.DEMO_GROUP, software))
    reports: dict[str, dict[str, Any]] = {}
    for entry in sorted(config.assessments, key=lambda entry: bool(entry.settings.downstream)):
        downstream = {name: reports[name]["models"] for name in entry.settings.downstream}
        tickets += _assessment_tickets(config, entry, software, hashes, downstream)
        reports[entry.settings.name] = tickets[-1][2]
    in_order = {entry.settings.name: content_hash(reports[entry.settings.name]) for entry in config.assessments}
    return [*tickets, (root, layout.RUN_GROUP, {"assessments": in_order})]


def outdated(tickets: Iterable[Ticket], hashes: InputHashes) -> list[Ticket]:
    return [ticket for ticket in tickets if not _is_current(*ticket, hashes)]


def withdraw(stale: Sequence[Ticket]) -> None:
    for place, group, _ in stale:
        for record in group.records:
            place(record).unlink(missing_ok=True)


def issue(stale: Sequence[Ticket]) -> None:
    withdraw(stale)  # first, so that a kill in between leaves no old record beside a new ticket
    for place, group, content in stale:
        write_json(place(group.ticket), content)


def _is_current(place: Place, group: Group, content: Mapping[str, Any], hashes: InputHashes) -> bool:
    if _issued(place(group.ticket)) != content_hash(content):
        return False
    if group is layout.BATCH_GROUP:
        return batches.is_current(place, hashes)
    # An export can fail for want of room, which no hash shows, so it is tried again.
    if (
        group is layout.EXPORT_GROUP
        and place(group.records[0]).exists()
        and read_json(place(group.records[0]))["problems"]
    ):
        return False
    return not group.folder or Listing(place, group).is_whole()


def _issued(path: Path) -> str | None:
    try:
        return content_hash(read_json(path))
    except (OSError, ValueError, KeyError):
        return None


def _assessment_tickets(
    config: Config, entry: Entry, software: Mapping[str, Any], hashes: InputHashes, downstream: Mapping[str, Any]
) -> Iterator[Ticket]:
    settings, place = entry.settings, Place(config.output_dir, entry.settings.name)

    def is_generated(path: str) -> bool:
        return bool(config.demo) and Path(path).is_relative_to(place(layout.DEMO_NOTICE).parent)

    def inputs(paths: Iterable[str | None], trees: Iterable[str | None] = ()) -> dict[str, Any]:
        files, folders = ([path for path in named if path] for named in (paths, trees))
        own_files, own_folders = ([path for path in named if not is_generated(path)] for named in (files, folders))
        return {
            "paths": own_files,
            "trees": own_folders,
            "hashes": hashes.of(own_files, own_folders),
            "generated": list(filter(is_generated, [*files, *folders])),
        }

    def names_in(folders: Iterable[str]) -> dict[str, str]:
        return {folder: content_hash(batches.names_in(folder)) for folder in folders if not is_generated(folder)}

    needs_seed = settings.split_seed is None and not settings.split_source
    seeds = [str(seed) for path in settings.table_paths() if needs_seed and (seed := seed_file_beside(path)).exists()]
    cohort = {
        "software": software,
        "settings": asdict(settings),
        "trained_on": entry.trained_on,
        "problems": [asdict(problem) for problem in entry.problems],
        "inputs": inputs(
            [*settings.table_paths(), *settings.option_paths(), *seeds, *entry.trained_on.values(), entry.archive],
            [settings.images],
        ),
        # Only their names, so that one changed mask does not redo the cohort and, after it, every batch.
        "files": names_in(settings.case_folders()),
    }
    yield place, layout.COHORT_GROUP, cohort

    shared = {"cohort": content_hash(cohort), "settings": cohort["settings"], "bootstrap": asdict(config.bootstrap)}
    models = {}
    for model in entry.models:
        folders = batches.folders_of(model, settings, is_generated)
        number = (
            batches.count_batches([folder for folder in folders if not is_generated(folder)], settings)
            if folders
            else 0
        )
        batch = {"cohort": shared["cohort"], "model": asdict(model), "batches": number, "files": names_in(folders)}
        yield from ((own, layout.BATCH_GROUP, batch) for own in place.of_model(model.name).batches(number))
        own_inputs = inputs(
            [path for path in model.paths() if path not in folders], [*folders, *settings.case_folders()]
        )
        stages: dict[str, dict[str, Any]] = {}
        if model.uncertainty_manifest or (
            entry.wants_uncertainty(model) and ("uncertainty" in settings.options or claims_deployment(settings))
        ):
            files = files_of(settings, model.name)
            read = inputs([model.uncertainty_manifest, *(path for paths in files.values() for path in paths)])
            stages["uncertainty"] = {
                **shared,
                **batch,
                "scores": content_hash(own_inputs),
                "files": files,
                "inputs": read,
            }
        if model.saliency or model.explainability_report:
            paths = [
                *map(model.saliency.get, SALIENCY_FILES),
                settings.options.get("explainability", {}).get("reference"),
            ]
            trees = [path for path in paths if path and Path(path).is_dir()]
            read = inputs([model.explainability_report, *(path for path in paths if path not in trees)], trees)
            stages["saliency"] = {**shared, "model": batch["model"], "inputs": read}
        yield from ((place.of_model(model.name), layout.OPTIONAL_STAGES[name], own) for name, own in stages.items())
        content = {
            **shared,
            **batch,
            "stages": {name: content_hash(own) for name, own in stages.items()},
            "downstream": downstream,
            "inputs": own_inputs,
        }
        models[model.name] = content_hash(content)
        yield place.of_model(model.name), layout.MODEL_GROUP, content
    export = None
    if settings.medmnist and entry.export is not None:
        medmnist = {key: settings.medmnist[key] for key in ("flag", "size", "root")}
        export = {"medmnist": medmnist, "export": entry.export, "seed": config.bootstrap.seed}
        yield place, layout.EXPORT_GROUP, {**export, "software": software, "inputs": inputs([entry.archive])}
    yield place, layout.DESIGN_GROUP, {**shared, "models": models}
    if entry.release:
        # Under `enforce`, an exit code of 0 must not vouch for a release that was never read.
        asked = {
            "release": entry.release,
            "pairs": entry.pairs,
            "unread": entry.unread if entry.release.get("enforce") else {},
        }
        yield place, layout.RELEASE_GROUP, {**shared, "models": models, **asked}
    own = {
        "export": export,
        "release": entry.release,
        "warnings": entry.warnings,
        "show_ids": entry.show_ids,
        "stated": content_hash(config.stated.get(settings.name)),
    }
    yield place, layout.REPORT_GROUP, {**shared, "models": models, **own}
