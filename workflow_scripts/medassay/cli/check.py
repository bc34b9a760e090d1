"""`medassay check`: reads every input as a run would, says how, and computes and keeps nothing."""

import sys
import tempfile
import textwrap
from argparse import Namespace
from functools import partial
from pathlib import Path

from medassay import limits
from medassay.config.design import files_of
from medassay.config.load import DEMO_FOLDER, Entry, load_config
from medassay.demo import generate
from medassay.errors import Exit, InputError, Problems
from medassay.gates.verdicts import Claim
from medassay.phrases import count
from medassay.settings import Bootstrap
from medassay.steps import audit, batch, cohort, export, unjoined
from medassay.tasks import load_task
from medassay.tasks.base import Evaluation, Request, with_own_threshold
from medassay.tasks.saliency.study import Study
from medassay.tasks.uncertainty.stage import read_parts


def run(options: Namespace) -> Exit:
    problems, failed_gates = Problems(), 0
    with tempfile.TemporaryDirectory() as scratch:  # for a demo's generated inputs
        config = load_config(options.config, output_dir=Path(scratch))
        limits.use(config.limits)
        if config.demo:
            generate(Path(scratch) / DEMO_FOLDER, config.demo)
        for entry in config.assessments:
            print(f"{entry.settings.name} ({entry.settings.task})")
            failed_gates += _check(entry, problems)
    if problems.found:
        print(f"\n{count(len(problems.found), 'problem')}:\n{InputError(*problems.found)}", file=sys.stderr)
        return Exit.BAD_INPUT
    print(f"\nEvery input can be read{', but a gate will fail' if failed_gates else ''}.")
    return Exit.BLOCKED if failed_gates else Exit.PASSED


def _say(*lines: str, depth: int = 1) -> None:
    for line in lines:
        print(textwrap.indent(line, "  " * depth))


def _check(entry: Entry, problems: Problems) -> bool:
    settings = entry.settings
    problems.add(*entry.problems)
    if (
        settings.medmnist
        and settings.medmnist["download"]
        and (npz := Path(str(entry.archive))).parent.is_dir()
        and not npz.exists()
    ):
        _say(f"Not read: a run will download {npz.name} first.")
        return False
    if settings.medmnist and entry.export is not None:
        with problems.gathering():
            _, splits, postfix = export.plan(settings.medmnist, entry.export)
            _say(f"Export: {', '.join(splits)} as {postfix}.")
    try:
        cases, roster = cohort.read(settings)
    except InputError as error:
        problems.add(*error.problems)
        _say("The predictions are joined to the cases once the problems below are mended.")
        problems.add(*(own for model in entry.models for own in unjoined.file_problems(model, settings)))
        return False
    sizes = (
        f"{split} {count(n['cases'], 'case')}"
        + (f" of {count(n['patients'], 'patient')}" if cases.patient_level else "")
        for split, n in cases.partitions.items()
    )
    _say(*cases.notes, f"Splits: {'; '.join(sizes)}.", *cases.warnings)
    if settings.has_pictures:
        with problems.gathering():
            pictures = load_task(settings).pictures(settings, cases, roster)
            _say(
                f"A run compares {count(len(pictures.items), 'picture')}{f'; {pictures.gap}' if pictures.gap else ''}."
            )
    found = audit.audit(cases, roster, settings, entry.trained_on, {})
    for claim in (*found.split.claims, *found.design.claims):
        _say(f"{'Waived' if claim.waived else claim.severity} {claim.verdict}: {claim.describe()}")
    leaks: list[Claim] = []
    _say(*entry.warnings)
    for model in entry.models:
        _say(f"Model {model.name}")
        problems.add(*found.unreadable.get(model.name, ()))
        own_settings, own_cases = with_own_threshold(model, settings, cases)
        request, task = Request(model, own_cases, own_settings, roster.patient_of_case), load_task(settings)
        with problems.gathering():
            leaks += (own := audit.own_overlap(model, cases, roster, settings) if not found.split.fails else [])
            _say(*(f"{claim.severity} {claim.verdict}: {claim.describe()}" for claim in own), depth=2)
            scoring = task.score_cases(request, partial(batch.try_reading, task, request))
            _say(*scoring.notes, *scoring.warnings, depth=2)
            run = Evaluation(own_settings, model, Bootstrap(), own_cases, scoring.splits, scoring.about)
            if entry.wants_uncertainty(model):
                read_parts(run, request, files_of(settings, model.name))
        with problems.gathering():
            if model.saliency:
                maps = Study(request).score(measuring=False)
                _say(*maps.notes, *maps.warnings, depth=2)
        problems.add(*unjoined.manifest_problems(model))
    return found.split.fails or found.design.fails or bool(leaks)
