"""Which of the user's files one model is scored from, as its task's options say."""

from pathlib import Path

from medassay.analyses.saliency.options import SaliencyOptions
from medassay.cohort.unread_files import unread_in
from medassay.formats.sheets import file_of
from medassay.settings import Assessment, Model
from medassay.tasks import task_options


def per_case_paths(model: Model, settings: Assessment) -> list[str]:
    """The model's paths that may be folders with a file for each case."""
    options = task_options(settings)
    return options.prediction_paths(model) if options.has_case_files else []


def table_paths(model: Model, settings: Assessment) -> list[str]:
    """The model's other paths."""
    options = task_options(settings)
    paths = [] if options.has_case_files else options.prediction_paths(model)
    paths = [*paths, *options.model_tables(model)]
    # A release's `trained_on` is audited with the release, so that a new one neither reruns nor blocks the others.
    if model.is_release and model.trained_on:
        paths.append(model.trained_on)
    return paths


def unread_files(settings: Assessment, model: Model) -> list[str]:
    """The files in the model's folders, and in those that it is compared with, that nothing reads."""
    options = task_options(settings)
    maps = SaliencyOptions.of(settings).map_paths(model)
    image_folders = [*options.case_folders(), *maps, *per_case_paths(model, settings)]
    named = [*settings.table_paths(), *options.cohort_files(), *options.prediction_paths(model)]
    named += [*table_paths(model, settings), *filter(None, [model.metrics_manifest])]
    named_files = {Path(file_of(name)) for name in named}
    unread = []
    for folder in dict.fromkeys([*image_folders, *options.prediction_paths(model)]):
        has_images = folder in image_folders
        unread += unread_in(Path(folder), named_files, may_hold_images=has_images, may_hold_dicom=folder not in maps)
    return unread
