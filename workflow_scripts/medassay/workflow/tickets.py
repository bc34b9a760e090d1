"""A ticket holds all that a group of jobs depends on: its slice of the config, its inputs' hashes and the code's.

Snakemake goes by dates and by its own notes in `.snakemake/`, and so misses an edit to imported code, new content with
an old date, a deleted input, and everything once those notes are gone. Here a changed ticket removes the records that
were made from the old one, and a missing file is the one thing that Snakemake always rebuilds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from medassay.config.load import Config, Entry
from medassay.io.seeds import seed_file_beside
from medassay.io.write import read_json, write_json
from medassay.workflow import layout
from medassay.workflow.hashes import InputHashes, code_hash, content_hash, versions
from medassay.workflow.layout import Group, Place
from medassay.workflow.listing import Listing

Ticket = tuple[Place, Group, dict[str, Any]]


def make_tickets(config: Config, hashes: InputHashes) -> list[Ticket]:
    root = Place(config.output_dir)
    software: dict[str, Any] = {"code": code_hash(), "versions": versions()}
    tickets: list[Ticket] = []
    if config.demo:
        # The demo's files do not exist yet, so the generator's settings stand for them.
        software["demo"] = asdict(config.demo)
        tickets.append((root, layout.DEMO_GROUP, software))
    for entry in config.assessments:
        tickets += _assessment_tickets(config, entry, software, hashes)
    reports = {
        place.assessment: content_hash(content) for place, group, content in tickets if group is layout.REPORT_GROUP
    }
    return [*tickets, (root, layout.RUN_GROUP, {"assessments": reports})]


def issue(tickets: Iterable[Ticket]) -> bool:
    """Whether any results have ceased to be current."""
    stale = [(place, group, content) for place, group, content in tickets if not _is_current(place, group, content)]
    for place, group, content in stale:
        # In this order, so that a kill in between leaves no old record beside a new ticket.
        for record in group.records:
            place(record).unlink(missing_ok=True)
        write_json(place(group.ticket), content)
    return bool(stale)


def _is_current(place: Place, group: Group, content: Mapping[str, Any]) -> bool:
    if _issued(place(group.ticket)) != content_hash(content):
        return False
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
    config: Config, entry: Entry, software: Mapping[str, Any], hashes: InputHashes
) -> Iterator[Ticket]:
    settings, place = entry.settings, Place(config.output_dir, entry.settings.name)
    generated = {str(place(name)) for name in layout.DEMO_FILES} if config.demo else set()

    def inputs(paths: Iterable[str | None], trees: Sequence[str] = ()) -> dict[str, Any]:
        named = [path for path in paths if path]
        own = [path for path in named if path not in generated]
        return {
            "paths": own,
            "trees": list(trees),
            "hashes": hashes.of(own, trees),
            "generated": [path for path in named if path in generated],
        }

    needs_seed = settings.split_seed is None and not settings.split_source
    seeds = [str(seed) for path in settings.table_paths() if needs_seed and (seed := seed_file_beside(path)).exists()]
    cohort = {
        "software": software,
        "settings": asdict(settings),
        "trained_on": entry.trained_on,
        "problems": [asdict(problem) for problem in entry.problems],
        "inputs": inputs(
            [*settings.table_paths(), *seeds, *entry.trained_on.values(), entry.archive],
            [settings.images] if settings.images else [],
        ),
    }
    yield place, layout.COHORT_GROUP, cohort

    shared = {"cohort": content_hash(cohort), "settings": cohort["settings"], "bootstrap": asdict(config.bootstrap)}
    models = {}
    for model in entry.models:
        content = {
            **shared,
            "model": asdict(model),
            "inputs": inputs([*model.prediction_paths(), model.metrics_manifest]),
        }
        models[model.name] = content_hash(content)
        yield place.of_model(model.name), layout.MODEL_GROUP, content
    export = None
    if settings.medmnist and entry.export is not None:
        medmnist = {key: settings.medmnist[key] for key in ("flag", "size", "root")}
        export = {"medmnist": medmnist, "export": entry.export, "seed": config.bootstrap.seed}
        yield place, layout.EXPORT_GROUP, {**export, "software": software, "inputs": inputs([entry.archive])}
    yield place, layout.REPORT_GROUP, {**shared, "models": models, "export": export, "show_ids": entry.show_ids}
