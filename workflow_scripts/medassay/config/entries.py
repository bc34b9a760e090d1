"""From a valid assessment to what a run does for it: its settings completed, and all its models found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from medassay.analyses.release.options import Release
from medassay.config.assessments import ValidAssessment
from medassay.config.fold_files import with_folds_found
from medassay.config.releases import Releases, describe_unread, find_releases
from medassay.errors import Problem, Problems
from medassay.notes import Note
from medassay.options.base import Complaint
from medassay.settings import Assessment, Model
from medassay.tasks import task_options


@dataclass(frozen=True)
class Entry:
    """One entry under `assessments`."""

    settings: Assessment
    models: list[Model]
    show_ids: bool
    paper: bool = False
    export: dict[str, Any] | None = None  # as the config states it
    release: dict[str, Any] | None = None  # as the config states it
    pairs: dict[str, str] = field(default_factory=dict)  # each candidate's baseline
    unread: dict[str, str] = field(default_factory=dict)  # what looks like a release, and why it is left out
    problems: list[Problem] = field(default_factory=list)  # found while parsing; they stop this assessment alone

    @property
    def warnings(self) -> list[Note]:
        return describe_unread(self.unread)

    @property
    def trained_on(self) -> dict[str, str]:
        """Each listed model's training patients. A release's are audited with it, so that it blocks no other."""
        return {model.name: model.trained_on for model in self.models if model.trained_on and not model.is_release}

    @property
    def archive(self) -> str | None:
        """The npz of a MedMNIST data set."""
        if not self.settings.medmnist:
            return None
        from medassay.tasks.medmnist.options import MedmnistOptions  # it brings in NumPy and Pillow

        return MedmnistOptions.of(self.settings).medmnist.archive

    def wants_uncertainty(self, model: Model) -> bool:
        """A clinical score or a reader that is only the baseline has none."""
        return not (self.release and self.release["baseline"] == model.name and model.scores == "score")


def entry_of(assessment: ValidAssessment, *, paper_by_default: bool = False) -> Entry:
    releases = find_releases(assessment.release_pattern) if assessment.release_pattern else Releases()
    models, release_names = _with_releases(assessment.models, releases.models)
    settings, problems = assessment.settings, Problems()
    settings, models = with_folds_found(settings, models, problems)
    for options in assessment.options:
        settings = options.completed(settings, models)
    settings = replace(settings, needs=[need for options in assessment.options for need in options.cohort_needs()])
    with problems.gathering():
        models += task_options(settings).further_models([model.name for model in models])

    names, release = [model.name for model in models], assessment.stated.get("release")
    complaints = list(Release.model_validate(release).unknown_models(names)) if release else []
    if assessment.release_pattern and not models:
        remedy = "Correct the pattern. A relative path starts at the config's folder."
        complaints = [Complaint(("releases",), "no file matches the pattern", remedy, "MISSING_FILE")]
    for path, cause, remedy, code in complaints:
        problems.add(Problem(settings.config_file, settings.key(*map(str, path)), cause, remedy, code=code))
    if complaints:
        release = None

    listed = {model.name.casefold() for model in assessment.models}
    return Entry(
        settings,
        models,
        show_ids=assessment.stated.get("show_ids", False),
        paper=assessment.stated.get("paper", paper_by_default),
        export=assessment.stated.get("export"),
        release=release,
        pairs=Release.model_validate(release).baselines(names, release_names) if release else {},
        unread={name: reason for name, reason in releases.unread.items() if name.casefold() not in listed},
        problems=problems.found,
    )


def _with_releases(listed: Sequence[Model], releases: Sequence[Model]) -> tuple[list[Model], list[str]]:
    """All the models, with the releases last, and the releases' names.

    A release that is also listed takes its keys from there, and keeps its place among the releases.
    """
    others = {model.name.casefold(): model for model in listed}
    found = [others.pop(release.name.casefold(), release) for release in releases]
    return [*others.values(), *found], [model.name for model in found]
