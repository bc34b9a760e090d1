"""`medassay verify`: whether results, and what they were made from, are still as recorded."""

import json
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonschema

from medassay import resources
from medassay.config.load import absolute
from medassay.errors import Exit
from medassay.io.text import read_user_json, refuse_file
from medassay.phrases import count
from medassay.workflow import layout, status, verify
from medassay.workflow.layout import Place

_MOST_LINES = 20


def run(options: Namespace) -> Exit:
    folder = absolute(options.folder).resolve()
    is_one = Place(folder.parent, folder.name)(layout.PROVENANCE).is_file()
    root = folder.parent if is_one else folder
    last = status.last_status(root)
    on_disk = sorted(path.parent.name for path in root.glob(layout.PROVENANCE.format(assessment="*")))
    names = [folder.name] if is_one else list(last.get("assessments") or on_disk)
    if not names:
        raise refuse_file(folder, "there are no results here", "Name the folder that holds status.json.")
    found = [_verify(Place(root, name), last, with_inputs=not options.results_only) for name in names]
    if not is_one:
        print(
            *(f"{name}: left by an earlier run, and not checked.\n" for name in on_disk if name not in names),
            end="",
            sep="",
        )
        if not last:
            print(f"missing or unreadable result: {root / layout.STATUS}")
    is_whole = all(found) and bool(last or is_one)
    if not is_whole:
        print("These results cannot be relied on as they stand. Restore the files, or run again with --forceall.")
    return Exit.PASSED if is_whole else Exit.BLOCKED


def _verify(place: Place, last: Mapping[str, Any], *, with_inputs: bool) -> bool:
    name, path = place.assessment, place(layout.PROVENANCE)
    if not path.is_file():
        print(f"{name}: it has no {path.name}, so nothing can be checked.")
        return False
    provenance = _read(path)
    changes = [
        *verify.changed_results(place, provenance),
        *(verify.changed_inputs(place, provenance) if with_inputs else ()),
    ]
    stated = last.get("assessments", {}).get(name, "not current") if last else provenance["status"]
    if stated != provenance["status"]:
        changes.append(f"{layout.STATUS} has it as {stated}, and its report as {provenance['status']}")
    if changes:
        rest = [f"and {len(changes) - _MOST_LINES:,} more"] * (len(changes) > _MOST_LINES)
        print(f"{name}: {count(len(changes), 'difference')}", *changes[:_MOST_LINES], *rest, sep="\n  ")
        return False
    inputs = f", {count(len(provenance['inputs']), 'input')} and the config" * with_inputs
    unchecked = " The inputs were not checked." * (not with_inputs)
    results = count(len(provenance["outputs"]), "result")
    print(f"{name}: {results}{inputs} are as recorded. Its status is {provenance['status']}.{unchecked}")
    return True


def _read(path: Path) -> dict[str, Any]:
    content: dict[str, Any] = read_user_json(path)
    try:
        jsonschema.validate(content, json.loads((resources.SCHEMAS / "provenance.schema.json").read_text()))
    except jsonschema.ValidationError as error:
        cause = "this is damaged, or was written by a newer medassay"
        raise refuse_file(path, cause, "Restore it, or run again.", where=error.json_path) from None
    return content
