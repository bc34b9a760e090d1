"""What `medassay check` does with one model: it reads the files, and tries each stage that could refuse them."""

from dataclasses import dataclass, replace
from functools import partial

from medassay.analyses.release.criteria import read_criteria
from medassay.analyses.release.options import Release
from medassay.analyses.saliency import measure as saliency
from medassay.analyses.saliency.options import SaliencyModelOptions
from medassay.analyses.saliency.study import Study
from medassay.analyses.uncertainty.options import files_of
from medassay.analyses.uncertainty.stage import read_parts
from medassay.cohort.all_cases import AllCases
from medassay.cohort.cohort import Cohort
from medassay.cohort.factors import DUPLICATE_FACTOR, Factor
from medassay.config.entries import Entry
from medassay.errors import InputError
from medassay.evaluation.headline import criterion_of
from medassay.evaluation.task import Evaluation, Request, Scoring, with_own_threshold
from medassay.pipeline.steps import batch
from medassay.pipeline.steps.calibration import assess_calibration
from medassay.pipeline.steps.metrics import measure
from medassay.settings import Bootstrap, Model
from medassay.stats.estimates import Estimate
from medassay.tasks import load_task

_NAMES_ONLY = Bootstrap(resamples=2)  # which results there are does not depend on their intervals


@dataclass(frozen=True)
class Trial:
    """A model's scores, and an evaluation of them that draws next to no resamples."""

    request: Request
    scoring: Scoring
    run: Evaluation


def request_for(model: Model, entry: Entry, cohort: Cohort, all_cases: AllCases) -> Request:
    """Returns what a run would hand the task to have this model scored."""
    settings, cohort = with_own_threshold(model, entry.settings, cohort)
    return Request(model, cohort, settings, all_cases.patient_of_case)


def try_scoring(request: Request, *, measuring: bool = False) -> Trial:
    """Reads a model's predictions. Only with `measuring` are its case files measured as well as read."""
    task = load_task(request.settings)
    scoring = task.score_cases(request, partial(batch.try_reading, task, request, measuring=measuring))
    run = Evaluation(
        request.settings, request.model, _NAMES_ONLY, request.cohort, scoring.splits, scoring.about, numbers_only=True
    )
    return Trial(request, scoring, run)


def try_uncertainty(trial: Trial, entry: Entry) -> list[Estimate]:
    """Runs the uncertainty analyses that the config asks of this model, if any."""
    if not entry.wants_uncertainty(trial.run.model):
        return []
    parts = read_parts(trial.run, trial.request, files_of(entry.settings, trial.run.model.name))
    return [row for compute in parts for row in compute().estimates]


def try_criteria(entry: Entry, trials: list[Trial]) -> None:
    """A criterion must name a result. The first model's main results nearly always show that, at little cost."""
    try:
        _read_criteria(entry, trials[0], _main_results(trials[0]))
    except InputError:
        estimates = []
        for trial in trials:
            estimates += _all_results(trial.request, entry)
        _read_criteria(entry, trials[0], estimates)


def _read_criteria(entry: Entry, trial: Trial, estimates: list[Estimate]) -> None:
    assert entry.release
    cohort, settings = trial.run.cohort, trial.run.settings
    headline = criterion_of(load_task(settings), cohort, settings, estimates)
    read_criteria(Release.model_validate(entry.release), headline, cohort, settings, estimates)


def _main_results(trial: Trial) -> list[Estimate]:
    return load_task(trial.run.settings).measure(trial.run).estimates


def _all_results(request: Request, entry: Entry) -> list[Estimate]:
    if request.settings.has_images:  # the pixel audit may add this subgroup
        copies = Factor(["no", "yes"], [case % 2 for case in range(len(request.cohort.case_ids))])
        factors = {**request.cohort.factors, DUPLICATE_FACTOR: copies}
        request = replace(request, cohort=replace(request.cohort, factors=factors))
    trial, task = try_scoring(request, measuring=True), load_task(request.settings)
    estimates = [*measure(task, trial.run).estimates, *assess_calibration(task, trial.run).estimates]
    if SaliencyModelOptions.of(request.model).saliency:
        study = Study(request)
        estimates += saliency.measure(trial.run, study, study.score(measuring=True))
    return [*estimates, *try_uncertainty(trial, entry)]
