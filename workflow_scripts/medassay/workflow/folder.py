"""Care of the results folder: nobody else's files touched, and no old result left standing."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from medassay.errors import Problem, Problems
from medassay.io.write import SCRATCH_SUFFIX, read_json
from medassay.workflow import layout
from medassay.workflow.layout import Place
from medassay.workflow.listing import Listing
from medassay.workflow.locks import FolderTaken
from medassay.workflow.tickets import Ticket

_OTHER_FOLDER = "Choose another `output_dir`, or move the file."
_SIGNATURES = {
    layout.STATUS: '"exit_code"',
    layout.INDEX: 'content="medassay',
    layout.PROVENANCE: '"code_sha256"',
    layout.DEMO_NOTICE: "medassay generated",
}


def refuse_demo_over_real_results(root: Path) -> None:
    """A `medassay run` whose config was forgotten must not put the demo's pass in place of a real verdict."""
    for work in Place(root)(layout.WORK).glob("*"):
        with suppress(OSError, ValueError, KeyError):
            if "demo" not in read_json(Place(root, work.name)(layout.COHORT_TICKET))["software"]:
                cause = "this folder holds results of real data, which the synthetic demo would replace"
                raise FolderTaken(Problem(str(root), "", cause, "Name your config, or give the demo an --output-dir."))


def is_ours(place: Place, pattern: str) -> bool:
    try:
        return _SIGNATURES[pattern] in place(pattern).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False


def refuse_to_overwrite(tickets: list[Ticket], config_file: Path) -> None:
    root, problems = Place(tickets[0][0].root), Problems()
    inputs = {*_inputs(tickets), config_file.resolve()}
    for pattern in (layout.STATUS, layout.INDEX):
        if root(pattern).exists() and not is_ours(root, pattern):
            problems.add(_foreign(root(pattern)))
    for place, group, _ in tickets:
        ours = place(group.ticket).exists() or is_ours(place, layout.PROVENANCE) or _is_old_demo(place, group)
        for path in map(place, group.results):
            if path.resolve() in inputs:
                problems.add(Problem(str(path), "", "this input is where a result would be written", _OTHER_FOLDER))
            elif not ours and path.exists():
                problems.add(_foreign(path))
        within = [path for path in inputs if group.folder and path.is_relative_to(place(group.folder).resolve())]
        for path in filter(Listing(place, group).may_hold, within):
            problems.add(Problem(str(path), "", "this input is in a folder that results are written to", _OTHER_FOLDER))
        if place.assessment and (root.root / place.assessment).is_file():
            problems.add(_foreign(root.root / place.assessment))
    problems.raise_any()


def _inputs(tickets: list[Ticket]) -> set[Path]:
    return {Path(path).resolve() for _, _, content in tickets for path in content.get("inputs", {}).get("hashes", ())}


def _is_old_demo(place: Place, group: layout.Group) -> bool:
    return group is layout.DEMO_GROUP and is_ours(place, layout.DEMO_NOTICE)


def _foreign(path: Path) -> Problem:
    return Problem(str(path), "", "a result would replace this file, which medassay did not write", _OTHER_FOLDER)


def remove_stale_results(tickets: list[Ticket]) -> None:
    """Only what this run is bound to make again, and what belonged to a model that has left the config."""
    inputs = _inputs(tickets)
    for place, group, content in tickets:
        if not place(group.records[0]).exists():
            remove_results(place, group)
        if group is layout.MODEL_GROUP:
            _remove_stages(
                place, [own for name, own in layout.OPTIONAL_STAGES.items() if name not in content["stages"]], inputs
            )
        if group is layout.REPORT_GROUP:
            _remove_stages(place, [] if content["release"] else [layout.RELEASE_GROUP], inputs)
            for model in _models_on_disk(place):
                if model not in content["models"]:
                    _remove_model(place.of_model(model), inputs)


def remove_results(place: Place, group: layout.Group) -> None:
    if group.folder and group is not layout.EXPORT_GROUP:  # an export states no result, and stays until it is replaced
        Listing(place, group).clear()
    for pattern in group.results:
        place(pattern).unlink(missing_ok=True)


def remove_scratch(tickets: list[Ticket]) -> None:
    """The half-written files that a kill leaves."""
    paths = (place(pattern) for place, group, _ in tickets for pattern in (*group.files(), group.ticket))
    for parent in {tickets[0][0].root, *(path.parent for path in paths)}:
        for path in parent.glob(f".*{SCRATCH_SUFFIX}"):
            path.unlink(missing_ok=True)


def _models_on_disk(place: Place) -> Iterator[str]:
    for pattern, proof in ((layout.MODEL_WORK, layout.MODEL_TICKET), (layout.MODEL_FOLDER, layout.METRICS_GATE)):
        yield from [path.name for path in place(pattern).glob("*") if place.of_model(path.name)(proof).exists()]


def _remove_stages(place: Place, groups: Iterable[layout.Group], inputs: set[Path]) -> None:
    for group in groups:
        with suppress(OSError):
            is_old = place(group.ticket).exists() or '"format_version"' in place(group.results[-1]).read_text(
                errors="replace"
            )
            for path in map(place, (*group.files(), group.ticket) if is_old else ()):
                if path.resolve() not in inputs:
                    path.unlink(missing_ok=True)


def _remove_model(place: Place, inputs: set[Path]) -> None:
    if any(path.is_relative_to(place(layout.MODEL_FOLDER).resolve()) for path in inputs):
        return  # its results have become an input
    _remove_stages(place, layout.OPTIONAL_STAGES.values(), inputs)
    remove_results(place, layout.MODEL_GROUP)
    shutil.rmtree(place(layout.MODEL_WORK), ignore_errors=True)
    for folder in (place(layout.METRICS_GATE).parent, place(layout.MODEL_FOLDER)):
        with suppress(OSError):  # it holds someone's own files
            folder.rmdir()
