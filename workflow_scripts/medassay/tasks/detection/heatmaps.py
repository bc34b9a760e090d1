"""Cuts boxes from a model's heat maps, as the ChestX-ray8 paper does."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from medassay.cohort.maps import Maps, as_heat
from medassay.cohort.predictions import prediction_sources
from medassay.errors import InputError
from medassay.evaluation.class_names import LEFT_OUT
from medassay.evaluation.task import CaseJob, CaseResult, CaseWork, Request
from medassay.formats.folders import image_files
from medassay.formats.volume import Volume
from medassay.formats.volumes import read_volume
from medassay.formats.yolo import is_yolo_folder
from medassay.masks.heat import cut_boxes, is_flat
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment, refuse_setting
from medassay.stats.labels import split_name
from medassay.tasks.detection.classes import class_names_of
from medassay.tasks.detection.marks import Marks, Predicted
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.protocols import protocol_of
from medassay.tasks.detection.reference import ALL

_NIH_SIDE = 1024  # of the images that ChestX-ray8's boxes were drawn on


class _MapJob(NamedTuple):
    """One case's job, whose files are by the class's number, and the folder or the npz that they are in."""

    maps: Maps
    job: CaseJob


def has_heatmaps(request: Request) -> bool:
    """Returns whether a model's predictions are heat maps, in a folder or an npz, and not tables or YOLO files."""
    path = Path(request.model.prediction_paths()[0])
    if path.is_dir():
        return any(image_files(path)) and not is_yolo_folder(path)
    return path.suffix.lower() == ".npz"


def image_shape(stated: float | Sequence[float]) -> list[int]:
    """Returns the height and the width from a `stated` `image_size`, which is a side, or a width and a height."""
    if isinstance(stated, Sequence):
        width, height = stated
        return [int(height), int(width)]
    return [int(stated), int(stated)]


def heatmap_jobs(request: Request) -> list[CaseJob]:
    """Returns a job for each case whose maps are files in a folder. The members of an npz need none."""
    return [job for maps, job in _map_jobs(request) if not maps.is_archive]


def maps_by_pair(
    maps: Maps, positions: Mapping[str, int], classes: Sequence[str], settings: Assessment
) -> dict[tuple[int, int], str]:
    """Returns the name of each map, by the position of its case and that of its class.

    Args:
        maps: A folder or an npz of maps.
        positions: The wanted cases' positions in the cohort, by their keys. Other cases' maps are passed over.
        classes: The assessment's classes.
        settings: The source of the aliases, and of the classes that are left out.
    """
    wanted = {name: (case, label) for name, (case, label) in maps.owners.items() if case in positions}

    def refuse(cause: str, remedy: str, labels: Collection[str]) -> InputError:
        names = [name for name, (_, label) in wanted.items() if label in labels]
        # What was cut from a file's name may be an id, so it stays out of the cause.
        cause = f"{count(len(names), 'map is', 'maps are')} named for none of the classes {quoted(classes, most=20)}"
        if "" in labels:
            remedy = "Name each map CASE__CLASS."
        return maps.refuse(cause, remedy, names, code="UNKNOWN_CLASS")

    class_numbers = class_names_of(settings).numbers((label for _, label in wanted.values()), classes, refuse)
    pairs = {}
    for name, (case, label) in wanted.items():
        if class_numbers[label] != LEFT_OUT:
            pairs[name] = (positions[case], class_numbers[label])
    return maps.by_pair(pairs)


def cut_case(job: CaseJob, archive: Maps | None = None) -> CaseResult:
    """Cuts the boxes from one case's maps.

    Args:
        job: The maps, and the shape of the image.
        archive: The npz that the job's files are members of, unless they are files on disk.

    Returns:
        The `boxes`, each as its class's number, x, y, width and height, and `n_flat`, the maps that could give none.
    """
    boxes = []
    n_flat = 0
    for class_number, name in job.files.items():
        heat = _read_map(name, archive)
        if is_flat(heat.voxels):
            n_flat += 1
        boxes += [[int(class_number), *box] for box in cut_boxes(heat.voxels, job.options["shape"])]
    return {"boxes": boxes, "n_flat": n_flat}


def read_heatmaps(request: Request, work: CaseWork, lesions: Marks) -> Predicted:
    """Returns the boxes of all of a model's maps, as marks without scores.

    Args:
        request: The model and the cohort.
        work: Gives the results of the `heatmap_jobs`.
        lesions: The reference's lesions, which must lie within images of the stated size.
    """
    map_jobs = _map_jobs(request)
    height, width = image_shape_of(request.settings)
    if len(lesions) and (lesions.n_axes != 2 or (lesions.centre > (width, height)).any()):
        cause = f"the reference boxes do not fit within 2D images of {width} x {height} pixels"
        remedy = "Give the size of the images on which the boxes were drawn."
        raise refuse_setting(request.settings, "image_size", cause, remedy, code="INVALID_SETTING")

    results = _cut_all(map_jobs, work)
    # A case that is in two evaluated splits has two jobs, and counts once.
    result_of_case = {job.case: result for (_, job), result in zip(map_jobs, results, strict=True)}
    marks = _as_marks(result_of_case)
    notes = _describe_maps(map_jobs, n_boxes=len(marks), width=width, height=height)

    warnings = []
    n_cases = len(request.cohort.case_ids)
    if n_without := n_cases - len(result_of_case):
        template = "{n_without:,} of {cases} had no heat map, so no box was predicted in them."
        warnings.append(Note("CASES_WITHOUT_HEAT_MAPS", template, n_without=n_without, cases=count(n_cases, "case")))
    if n_flat := sum(result["n_flat"] for result in results):
        template = "{maps} constant or not finite, so no box could be derived."
        warnings.append(Note("FLAT_HEAT_MAPS", template, maps=count(n_flat, "heat map is", "heat maps are")))
    return Predicted(marks, _classes(request), has_scores=False, notes=notes, warnings=warnings)


def _classes(request: Request) -> list[str]:
    return list(request.cohort.reference["classes"] or [ALL])


def _map_jobs(request: Request) -> list[_MapJob]:
    settings = request.settings
    shape = image_shape_of(settings)
    map_jobs = []
    for split, source, cohort in prediction_sources(request.model, request.cohort, settings):
        maps = Maps(source, request.known_cases, settings.ids)
        maps.refuse_strays()
        positions = {cohort.case_keys[case]: case for case in cohort.splits[split]}
        files_by_case: dict[int, dict[str, str]] = {}
        for (case, class_number), name in maps_by_pair(maps, positions, _classes(request), settings).items():
            path = name if maps.is_archive else str(Path(source) / name)
            files_by_case.setdefault(case, {})[str(class_number)] = path
        if not files_by_case:
            cause = f"none of the maps is for a case of the {split_name(split)}"
            raise maps.refuse(cause, "Check that these maps belong to this split.", [], code="MISSING_CASE")
        for case, files in files_by_case.items():
            map_jobs.append(_MapJob(maps, CaseJob(split, case, files, {"shape": shape})))
    return map_jobs


def _read_map(name: str, archive: Maps | None) -> Volume:
    heat = archive.read(name) if archive else as_heat(read_volume(Path(name)))
    if len(heat.shape) == 2:
        return heat
    cause = f"a map of the shape {heat.shape} is not 2D"
    remedy = "Save a 2D map for each case and class."
    if archive:
        raise archive.refuse(cause, remedy, [name], code="UNSUPPORTED_SHAPE")
    raise heat.refuse(cause, remedy, code="UNSUPPORTED_SHAPE")


def _cut_all(map_jobs: Sequence[_MapJob], work: CaseWork) -> list[CaseResult]:
    """Returns each job's result, in order. Those of a folder come from `work`, and those of an npz are cut here."""
    folder_jobs = [job for maps, job in map_jobs if not maps.is_archive]
    folder_results = iter(work(folder_jobs) if folder_jobs else ())
    return [cut_case(job, maps) if maps.is_archive else next(folder_results) for maps, job in map_jobs]


def _as_marks(result_of_case: Mapping[int, CaseResult]) -> Marks:
    cases = []
    classes = []
    corners = []
    sides = []
    for case, result in result_of_case.items():
        for class_number, x, y, width, height in result["boxes"]:
            cases.append(case)
            classes.append(class_number)
            corners.append((x, y))
            sides.append((width, height))
    return Marks.joined([Marks.of(cases, classes, start=corners, size=sides)])


def _describe_maps(map_jobs: Sequence[_MapJob], *, n_boxes: int, width: int, height: int) -> list[Note]:
    n_used = sum(len(job.files) for _, job in map_jobs)
    n_by_source = {maps.source: len(maps.owners) for maps, _ in map_jobs}
    n_unused = sum(n_by_source.values()) - n_used
    notes = [
        Note(
            "BOXES_FROM_HEAT_MAPS",
            "Thresholding {maps} at {width} x {height} pixels gave {boxes}.",
            boxes=count(n_boxes, "box", "boxes"),
            maps=count(n_used, "heat map"),
            width=width,
            height=height,
        )
    ]
    if n_unused > 0:
        template = "The analysis did not need {maps} of other cases or classes."
        notes.append(Note("HEAT_MAPS_NOT_NEEDED", template, maps=count(n_unused, "map")))
    return notes


def image_shape_of(settings: Assessment) -> list[int]:
    """Returns the height and width at which boxes are cut, and refuses a config that such boxes cannot serve."""
    options = DetectionOptions.of(settings)
    protocol = protocol_of(settings)
    needs_scores = protocol.needs_scores or options.threshold is not None
    if needs_scores or protocol.rule.kind in ("mask_iou", "lesion_id"):
        cause = (
            "heat maps give only boxes without scores, but the match rule, the protocol or `threshold` needs scores, "
            "masks or lesion ids"
        )
        remedy = "Give a table of marks, or a folder of masks as `reference`."
        raise refuse_setting(settings, "models", cause, remedy, code="CONFLICTING_KEYS")
    if options.image_size is not None:
        return image_shape(options.image_size)
    if protocol.name == "chestxray8":
        return image_shape(_NIH_SIDE)
    cause = "boxes are to be derived from heat maps, but the size of the images is not given"
    remedy = "Give the side of a square image, or [width, height], in pixels."
    raise refuse_setting(settings, "image_size", cause, remedy, code="MISSING_KEY")
