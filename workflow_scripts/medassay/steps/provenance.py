"""`provenance.json`: what a report was made from, and the hash of each result."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from medassay.io.write import read_json
from medassay.steps.evaluation import optional_stages
from medassay.workflow import layout
from medassay.workflow.hashes import InputHashes, file_hash
from medassay.workflow.layout import Place
from medassay.workflow.listing import Listing


def provenance_of(place: Place, ticket: dict[str, Any]) -> dict[str, Any]:
    cohort = read_json(place(layout.COHORT_TICKET))
    models = {name: read_json(place.of_model(name)(layout.MODEL_TICKET)) for name in ticket["models"]}
    stages = [
        read_json(own(group.ticket)) for own in map(place.of_model, models) for group in optional_stages(own).values()
    ]
    sources = [own["inputs"] for own in (cohort, *models.values(), *stages)]
    generated = {path: Path(path).is_dir() for source in sources for path in source["generated"]}
    files, folders = ([path for path, is_dir in generated.items() if is_dir == wanted] for wanted in (False, True))
    hashes = InputHashes(place(layout.HASHES)).of(files, folders)
    synthetic = bool(hashes)
    hashes |= {path: digest for source in sources for path, digest in source["hashes"].items()}

    settings = dict(ticket["settings"])
    name, config_file, options = settings.pop("name"), settings.pop("config_file"), settings.pop("options")
    del settings["compares"]
    # The runs of a `results` folder are not in the config: the folder is.
    listed = {
        model: _without_blanks({**own["model"], "name": None, "is_release": None})
        for model, own in models.items()
        if not isinstance(own["model"]["predictions"], list)
    }
    stated = {
        **_without_blanks({**settings, **options}),
        "show_ids": ticket["show_ids"],
        **({"release": ticket["release"]} if ticket["release"] else {}),
        **({"export": ticket["export"]["export"]} if ticket["export"] else {}),
        **({"models": listed} if listed else {}),
    }
    software = cohort["software"]
    return {
        "assessment": name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "synthetic": synthetic,
        "seed": ticket["bootstrap"]["seed"],
        "results_folder": str(place.root),
        "config_file": config_file,
        "config_sha256": ticket["stated"],
        "config": _without_blanks(
            {"bootstrap": ticket["bootstrap"], "demo": software.get("demo"), "assessments": {name: stated}}
        ),
        "inputs": [{"path": path, "sha256": digest} for path, digest in hashes.items()],
        "trees": sorted({*folders, *(tree for source in sources for tree in source["trees"])}),
        "folders": sorted({path for source in sources for path in source["paths"] if Path(path).is_dir()}),
        "versions": software["versions"],
        "code_sha256": software["code"],
    }


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value not in (None, {}, [], "")}


def output_hashes(place: Place, models: list[str]) -> list[dict[str, str | None]]:
    paths = [
        place(pattern) for pattern in (layout.REPORT, layout.SUMMARY, *layout.COHORT_GROUP.results, layout.DESIGN_GATE)
    ]
    compared = layout.RELEASE_GROUP.results if place(layout.RELEASE_TICKET).exists() else ()
    paths += filter(Path.exists, map(place, (*compared, layout.LEDGER)))
    for own in map(place.of_model, models):
        paths += [
            own(pattern) for group in (layout.MODEL_GROUP, *optional_stages(own).values()) for pattern in group.results
        ]
    listings = [Listing(place.of_model(model), layout.MODEL_GROUP) for model in models]
    listings.append(Listing(place, layout.REPORT_GROUP))
    paths += [listing.folder / name for listing in listings for name in listing.names()]
    folder = place(layout.REPORT).parent
    return [{"path": path.relative_to(folder).as_posix(), "sha256": file_hash(path)} for path in paths]
