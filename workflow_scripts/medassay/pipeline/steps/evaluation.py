"""What the rules that compute one model's numbers share."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from medassay.cohort.factors import DUPLICATE_FACTOR, Factor
from medassay.evaluation.slices import with_fold_summaries
from medassay.evaluation.task import Evaluation, Measured, Request, Task, load_scored, with_own_threshold
from medassay.formats.write import replacing
from medassay.notes import notes_to_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.records import Record, load_all_cases, load_cohort
from medassay.settings import Model
from medassay.stats.arrays import Floats
from medassay.stats.estimates import estimates_to_json
from medassay.tasks import load_task


def load_evaluation(job: JobSettings, model: Model, *, cohort: Path, audit: Path) -> Evaluation:
    """Without the model's scores."""
    cases = load_cohort(cohort)
    if copied := set(Record.load(audit).content["copied_cases"]):
        factor = Factor(["no", "yes"], [int(key in copied) for key in cases.case_keys])
        cases = replace(cases, factors={**cases.factors, DUPLICATE_FACTOR: factor})
    settings, cases = with_own_threshold(model, job.assessment, cases)
    return Evaluation(settings, model, job.bootstrap, cases, {}, replicates={} if settings.compares else None)


def with_scores(evaluation: Evaluation, scores: Path, about: dict[str, Any]) -> Evaluation:
    return replace(evaluation, scored=load_scored(scores), about=about)


def load_request(evaluation: Evaluation, all_cases: Path) -> Request:
    return Request(evaluation.model, evaluation.cohort, evaluation.settings, load_all_cases(all_cases).patient_of_case)


def run_stage(
    stage: Callable[[Task, Evaluation], Measured],
    job: JobSettings,
    *,
    cohort: Path,
    audit: Path,
    scores_record: Path,
    scores: Path,
    replicates: Path,
    record: Path,
) -> None:
    """Runs a stage that makes estimates from the scores alone, unless the model was not scored."""
    scoring = Record.load(scores_record)
    if scoring.skipped:
        save_replicates(replicates, job.model, None)
        Record(scoring.skipped).save(record)
        return
    evaluation = load_evaluation(job, job.model, cohort=cohort, audit=audit)
    evaluation = with_scores(evaluation, scores, scoring.content["about"])
    found = stage(load_task(job.assessment), evaluation)
    # Rows that were not resampled together, such as fitted coefficients, have no summary over the folds yet. Their
    # replicates exist only where models are compared, and a model's own intervals must not depend on that.
    found = replace(found, estimates=with_fold_summaries(evaluation, found.estimates, {}))
    save_replicates(replicates, job.model, evaluation)
    record_of(found).save(record)


def record_of(found: Measured) -> Record:
    content = {
        "estimates": estimates_to_json(found.estimates),
        "figures": found.figures,
        "claims": list(map(asdict, found.claims)),
        "captioned": notes_to_json(found.captioned),
    }
    return Record(warnings=found.warnings, content=content)


def save_replicates(path: Path, model: Model, evaluation: Evaluation | None) -> None:
    """Each estimate's resampled values, for the comparison of models. There are none where nothing is compared."""
    replicates = (evaluation and evaluation.replicates) or {}
    # The rows differ in length, since each cohort's jackknife has as many values as it has patients.
    rows = list(replicates.values())
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(
            file,
            model=model.name,
            keys=np.array(list(replicates), dtype=str),
            values=np.concatenate([np.empty(0), *rows]),
            ends=np.cumsum([len(row) for row in rows], dtype=int),
        )


def load_replicates(model: str, paths: Iterable[Path]) -> dict[tuple[str, str, str, str], Floats]:
    """`paths` are those of every stage of every model."""
    found: dict[tuple[str, str, str, str], Floats] = {}
    for path in filter(Path.exists, paths):
        with np.load(path) as arrays:
            if arrays["model"] == model and len(arrays["ends"]):
                rows = np.split(arrays["values"], arrays["ends"][:-1])
                found |= dict(zip(map(tuple, arrays["keys"].tolist()), rows, strict=True))
    return found
