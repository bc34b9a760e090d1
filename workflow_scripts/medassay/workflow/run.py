"""One run, as the Snakefile sees it."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from medassay import resources
from medassay.config.load import Config, Entry, guess_output_dir, load_config
from medassay.errors import Exit, InputError, Problem
from medassay.io.write import read_json
from medassay.report.outcome import Outcome
from medassay.workflow import folder, layout, status, tickets
from medassay.workflow.hashes import InputHashes
from medassay.workflow.layout import Place

LAUNCH_KEY = "medassay_launch"
_MANY_THREADS = 8


def open_run(workflow: Any) -> "Run":
    """Reads the config. On the submitting machine it also takes the results folder and issues the tickets.

    The config file is read again here: Snakemake's reading turns the class `no` into False and hides repeated keys.
    """
    files, overrides = workflow.overwrite_configfiles, dict(workflow.config_settings.config)
    launch = workflow.config.get(LAUNCH_KEY)
    file = Path(launch["config"] if launch else files[0] if files else resources.DEMO_CONFIG)
    output_dir = Path(launch["output_dir"]) if launch else None
    try:
        if len(files) > 1:
            raise InputError(Problem(str(files[1]), "", "only one config file can be given", "Merge them."))
        config = load_config(file, output_dir=output_dir, overrides=overrides)
        output_dir = config.output_dir
        run = Run(config, quiet=bool(launch))
        if workflow.is_main_process:
            run.prepare(dry_run=workflow.output_settings.dryrun)
    except InputError as error:
        if not isinstance(error, folder.FolderTaken) and not workflow.output_settings.dryrun:
            record_refusal(output_dir or guess_output_dir(file, overrides), error)
        print(error, file=sys.stderr)
        raise SystemExit(Exit.BAD_INPUT) from None
    if workflow.overwrite_workdir is not None:
        os.chdir(config.output_dir)  # with --directory, Snakemake ignores the Snakefile's `workdir`
    return run


def record_refusal(root: Path, error: InputError) -> None:
    """An earlier pass must not outlive a config that no longer reads. A folder without one is left alone."""
    if folder.is_ours(Place(root), layout.STATUS):
        status.mark_refused(root, error.problems)


def _with_download(entry: Entry) -> Entry:
    if not (block := entry.settings.medmnist) or not block["download"]:
        return entry
    from medassay.medmnist.download import download
    from medassay.medmnist.registry import DataSet

    try:
        download(DataSet(block["flag"], block["size"]), block["root"])
    except InputError as error:
        return replace(entry, problems=[*entry.problems, *error.problems])
    return entry


class Run:
    def __init__(self, config: Config, *, quiet: bool) -> None:
        self.root = config.output_dir
        self._config, self._quiet = config, quiet
        self._models = {entry.settings.name: [model.name for model in entry.models] for entry in config.assessments}
        self._exporting = {entry.settings.name for entry in config.assessments if entry.export is not None}
        self._pictured = {entry.settings.name for entry in config.assessments if entry.settings.has_pictures}
        self._downstream = {entry.settings.name: entry.settings.downstream for entry in config.assessments}
        self._tickets: list[tickets.Ticket] = []

    def prepare(self, *, dry_run: bool) -> None:
        folder.lock(self.root)
        if self._config.demo:
            folder.refuse_demo_over_real_results(self.root)
        if not dry_run:  # here, since a cluster's workers often have no network
            self._config = replace(self._config, assessments=list(map(_with_download, self._config.assessments)))
        hashes = InputHashes(self.root / layout.HASHES)
        self._tickets = tickets.make_tickets(self._config, hashes)
        folder.refuse_to_overwrite(self._tickets, self._config.file)
        if (
            tickets.issue(self._tickets, hashes)
            and not dry_run
            and status.last_status(self.root).get("status") == "passed"
        ):
            status.mark_running(self.root, self._models)  # Snakemake may yet fail before its first handler
        hashes.save()
        # Snakemake calls no handler when there is nothing to do, so a missing or unfinished status needs a job.
        if status.last_status(self.root).get("status") != "passed" or not (self.root / layout.INDEX).exists():
            (self.root / layout.PASSED).unlink(missing_ok=True)

    def demo_files(self) -> Sequence[str]:
        return layout.DEMO_GROUP.files() if self._config.demo else ()

    def of_assessments(self, *patterns: str) -> list[str]:
        return [Place(self.root, name).relative(pattern) for name in self._models for pattern in patterns]

    def of_models(self, assessment: str, *patterns: str) -> list[str]:
        places = (Place(self.root, assessment, model) for model in self._models[assessment])
        return [place.relative(pattern) for place in places for pattern in patterns]

    def batches_of(self, assessment: str, model: str) -> list[str]:
        """From the model's ticket, which a cluster's workers can read too."""
        place = Place(self.root, assessment, model)
        number = read_json(place(layout.MODEL_TICKET))["batches"]
        return [batch.relative(layout.BATCH_RECORD) for batch in place.batches(number)]

    def stages_of(self, assessment: str, *models: str) -> list[str]:
        """The files of the optional stages that these models have, or that any model has."""
        places = (Place(self.root, assessment, model) for model in models or self._models[assessment])
        return [
            place.relative(pattern)
            for place in places
            for name in read_json(place(layout.MODEL_TICKET))["stages"]
            for pattern in layout.OPTIONAL_STAGES[name].files()
        ]

    def downstream_of(self, assessment: str) -> list[str]:
        """What a generative model's manifest waits for."""
        return [
            path
            for name in self._downstream[assessment]
            for path in (
                Place(self.root, name).relative(layout.DESIGN_RECORD),
                *self.of_models(name, layout.GATE_RECORD),
            )
        ]

    def export_of(self, assessment: str) -> list[str]:
        return [Place(self.root, assessment).relative(layout.EXPORT_RECORD)] if assessment in self._exporting else []

    def audit_threads(self, assessment: str) -> int:
        """As many as there are, where there are pictures to compare; Snakemake lowers it to the cores given."""
        return _MANY_THREADS if assessment in self._pictured else 1

    def all_files(self) -> list[str]:
        """Named as targets one by one, since Snakemake does not rebuild a missing file that nothing asks for."""
        return [
            *self.demo_files(),
            *(path for name in self._models for path in self.export_of(name)),
            *self.of_assessments(
                *layout.COHORT_GROUP.files(), *layout.DESIGN_GROUP.files(), *layout.REPORT_GROUP.files()
            ),
            *(path for name in self._models for path in self.of_models(name, *layout.MODEL_GROUP.files())),
            *(path for name in self._models for path in self.stages_of(name)),
        ]

    def start(self) -> None:
        status.mark_running(self.root, self._models)
        folder.remove_stale_results(self._tickets)

    def finish(self, *, failed: bool) -> None:
        found = status.read_outcomes(self.root, self._models)
        if not failed and None in found.values():
            print("Only part of the pipeline was asked for, so there is no verdict yet.", file=sys.stderr)
            return
        outcomes = {name: own or self._unfinished(name) for name, own in found.items()}
        if status.conclude(self.root, outcomes) == Exit.PASSED and failed:
            status.mark_failed(self.root, Exit.FAULT, ["Snakemake failed after the reports were built; see its log."])
        if not self._quiet:
            print(f"\n{status.summary(self.root)}\n", file=sys.stderr)

    def _unfinished(self, name: str) -> Outcome:
        place = Place(self.root, name)
        # A crash in one model's job keeps Snakemake from the report, which can still show the other models.
        with suppress(Exception):
            from medassay.steps.report import write_report

            if (outcome := write_report(place)).exit_code == Exit.FAULT:
                return outcome
        for pattern in layout.REPORT_GROUP.results:
            place(pattern).unlink(missing_ok=True)
        message = f"The report was not built. The logs are in {place.relative(layout.WORK)}."
        return Outcome(Exit.FAULT, messages=[message], reasons=[message])


def step_command(settings: Any) -> list[str]:
    """Under `--sdm conda` the environment's Python runs a step; otherwise the one that runs Snakemake."""
    in_conda = any(method.name == "CONDA" for method in settings.deployment_method)
    return ["python" if in_conda else sys.executable, str(resources.STEP_RUNNER)]
