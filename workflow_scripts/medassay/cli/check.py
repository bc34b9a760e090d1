"""`medassay check`: reads every input as a run would, says how, and keeps nothing."""

import atexit
import gc
import os
import sys
import tempfile
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from medassay import limits
from medassay.analyses.readers.cases import cohort_reader
from medassay.analyses.readers.gate import UNMET_GOALS
from medassay.analyses.readers.options import ReadersOptions
from medassay.analyses.saliency.options import SaliencyModelOptions
from medassay.analyses.saliency.study import Study
from medassay.audits.design.gate import audit_design
from medassay.cli import check_model
from medassay.cohort.all_cases import AllCases
from medassay.cohort.cohort import Cohort, read_cohort
from medassay.cohort.timeline import NoLabelsYetError
from medassay.cohort.unread_files import describe_unread
from medassay.config.entries import Entry
from medassay.config.load import Config, load_config
from medassay.errors import Exit, InputError, Problems
from medassay.evaluation.task import MATCHES
from medassay.formats.text import describe_encodings, recording_encodings, stated_encoding
from medassay.notes import Note
from medassay.phrases import count
from medassay.pipeline.demo_parts import generate, parts_holding
from medassay.pipeline.hashes import InputHashes, hash_store
from medassay.pipeline.jobs import plan_jobs
from medassay.pipeline.model_files import unread_files
from medassay.pipeline.overwrites import refuse_to_overwrite
from medassay.pipeline.reruns import Reruns
from medassay.pipeline.steps import audit, export, unjoined
from medassay.settings import DEMO_FOLDER, Assessment, Bootstrap
from medassay.tasks import load_task

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000

atexit.register(gc.freeze)  # or Python would search the libraries' objects for cycles on its way out


def run(options: Namespace) -> Exit:
    """Checks each assessment of the config, and lists all problems at the end."""
    problems, gate_will_fail = Problems(), False
    with tempfile.TemporaryDirectory() as scratch:  # for a demo's generated inputs
        config = load_config(options.config, output_dir=Path(scratch))
        limits.use(config.limits)
        if config.demo:
            generate(Path(scratch) / DEMO_FOLDER, config.demo, parts_holding(config.demo_paths))
        for entry in config.assessments:
            print(f"{entry.settings.name} ({entry.settings.task})")
            with stated_encoding(entry.settings.encoding), recording_encodings() as encodings, _rare_collections():
                gate_will_fail |= _check_assessment(entry, config.bootstrap, problems)
            _say(*describe_encodings(encodings))
    with problems.gathering():
        _check_results_folder(load_config(options.config))
    if problems.found:
        print(f"\n{count(len(problems.found), 'problem')}:\n{InputError(*problems.found)}", file=sys.stderr)
        return Exit.BAD_INPUT
    if gate_will_fail:
        print("\nEvery input can be read, but a gate will fail.")
        return Exit.BLOCKED
    print("\nEvery input can be read.")
    return Exit.PASSED


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Python would otherwise search a large table's records for cycles again and again, and find none."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _check_results_folder(config: Config) -> None:
    reruns = Reruns(config.output_dir, InputHashes(hash_store(config.output_dir, config.output_dir)))
    refuse_to_overwrite(plan_jobs(config, reruns), config.file, reruns.ownership)


def _say(*lines: str | Note, depth: int = 1) -> None:
    for line in lines:
        print(textwrap.indent(str(line), "  " * depth))


def _in_columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _check_assessment(entry: Entry, bootstrap: Bootstrap, problems: Problems) -> bool:
    """Says how the inputs are read, adds what is wrong to `problems`, and returns whether a gate will fail."""
    settings = entry.settings
    problems.add(*entry.problems)
    if _awaits_download(entry):
        _say(
            f"Nothing was read, because {Path(str(entry.archive)).name} is not there yet. A run will download it first."
        )
        return False
    if settings.medmnist and entry.export is not None:
        with problems.gathering():
            _, splits, postfix = export.plan(settings.medmnist, entry.export)
            _say(f"A run will export these splits as {postfix} files: {', '.join(splits)}.")
    try:
        cohort, all_cases = read_cohort(settings, cohort_reader(settings), with_characteristics=False)
    except NoLabelsYetError:
        _say("No case has a label yet. A run will count the cases, and give the verdict that nothing was assessed.")
        return True
    except InputError as error:
        problems.add(*error.problems)
        _say("The predictions cannot be matched to the cases until the problems below are fixed.")
        for model in entry.models:
            problems.add(*unjoined.file_problems(model, settings))
        return False
    _say(*cohort.notes, _describe_splits(cohort), *cohort.warnings)
    if settings.has_images:
        with problems.gathering():
            _check_images(settings, cohort, all_cases)

    leakage = audit.audit(cohort, all_cases, settings, entry.trained_on, {})
    design = audit_design(cohort, settings).with_waivers(settings.waivers)
    for claim in (*leakage.split.claims, *design.claims):
        _say(f"{'Waived' if claim.waived else claim.severity} {claim.verdict}: {claim.describe()}")
    _say(*entry.warnings)
    trials: list[check_model.Trial] = []
    will_fail = _check_models(entry, cohort, all_cases, leakage, problems, trials)
    if ReadersOptions.of(settings).readers:
        with problems.gathering():
            will_fail |= _check_readers(entry, bootstrap, cohort, all_cases, trials)
    return leakage.split.fails or design.fails or will_fail


def _check_readers(
    entry: Entry, bootstrap: Bootstrap, cohort: Cohort, all_cases: AllCases, trials: list[check_model.Trial]
) -> bool:
    """Says how the reader study is read and what is found of it, and returns whether its gate will fail."""
    from medassay.analyses.readers.stage import try_readers  # it brings in SciPy

    _say("Readers")
    models = {trial.run.model.name: trial.run for trial in trials}
    notes, claims = try_readers(entry.settings, bootstrap, cohort, all_cases.patient_of_case, models)
    if len(models) < len(entry.models):  # a model was refused, so it is too early to say whether it meets the margin
        claims = [claim for claim in claims if claim.verdict not in UNMET_GOALS]
    _say(*notes, depth=2)
    for claim in claims:
        _say(f"{'Waived' if claim.waived else claim.severity} {claim.verdict}: {claim.describe()}", depth=2)
    return any(claim.fails for claim in claims)


def _awaits_download(entry: Entry) -> bool:
    if not (entry.settings.medmnist and entry.settings.medmnist["download"]):
        return False
    archive = Path(str(entry.archive))
    return archive.parent.is_dir() and not archive.exists()


def _describe_splits(cohort: Cohort) -> str:
    sizes = []
    for split, counts in cohort.partitions.items():
        size = f"{split} has {count(counts['cases'], 'case')}"
        if cohort.patient_level:
            size += f" from {count(counts['patients'], 'patient')}"
        sizes.append(size)
    return f"Splits: {'; '.join(sizes)}."


def _check_images(settings: Assessment, cohort: Cohort, all_cases: AllCases) -> None:
    images = load_task(settings).images(settings, cohort, all_cases)
    for _ in images.blocks(len, os.cpu_count() or 1):
        pass  # each is decoded, since a run refuses a damaged one
    gap = f"; {images.gap}" if images.gap else ""
    _say(f"A run will compare {count(len(images.items), 'image')} to look for duplicates{gap}.")


def _check_models(
    entry: Entry,
    cohort: Cohort,
    all_cases: AllCases,
    leakage: audit.Audit,
    problems: Problems,
    trials: list[check_model.Trial],
) -> bool:
    """Checks each model's files and the release criteria. Returns whether a release was trained on a test patient.

    `trials` gains each model that could be scored.
    """
    settings, a_release_leaks = entry.settings, False
    for model in entry.models:
        _say(f"Model {model.name}")
        problems.add(*leakage.unreadable.get(model.name, ()))
        if unread := unread_files(settings, model):
            _say(describe_unread(unread, with_names=True), depth=2)
        request = check_model.request_for(model, entry, cohort, all_cases)
        with problems.gathering():
            overlaps = [] if leakage.split.fails else audit.overlap_of_release(model, cohort, all_cases, settings)
            a_release_leaks |= bool(overlaps)
            _say(*(f"{claim.severity} {claim.verdict}: {claim.describe()}" for claim in overlaps), depth=2)
            trial = check_model.try_scoring(request)
            _say(*trial.scoring.notes, *trial.scoring.warnings, depth=2)
            _say(*_in_columns(trial.scoring.about.get(MATCHES, [])), depth=2)
            check_model.try_uncertainty(trial, entry)
            trials.append(trial)
        if SaliencyModelOptions.of(model).saliency:
            with problems.gathering():
                maps = Study(request).score(measuring=False)
                _say(*maps.notes, *maps.warnings, depth=2)
        problems.add(*unjoined.manifest_problems(model))
    if entry.release and trials:
        with problems.gathering():
            check_model.try_criteria(entry, trials)
    return a_release_leaks
