"""What the rules ask of a run. Most methods return a function of a job's wildcards, which Snakemake calls."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

from snakemake.io import ancient

from medassay import resources
from medassay.pipeline import costs, layout, stages
from medassay.pipeline.costs import InputSize
from medassay.pipeline.layout import Paths, RulePaths
from medassay.pipeline.plan import Plan, PlannedJob
from medassay.pipeline.start import Changes

Wildcards = Any
Files = Callable[[Wildcards], list[str]]

# Snakemake would take these for a wildcard or a path variable, even in what a function returns.
_CANNOT_BE_DECLARED = re.compile(r"[{}<>\x00-\x1f]")
_RULE_OF = {pattern: stage.rule for stage in stages.BY_RULE.values() for pattern in stage.outputs()}


class Run:
    def __init__(self, workflow: Any, root: Path, prefix: str, plan: Plan, changes: Changes | None = None) -> None:
        """A cluster's worker has no `changes`, since only the submitting process starts a run."""
        self.root, self.paths, self.plan = root, RulePaths(prefix), plan
        self._workflow, self._changes = workflow, changes or {"new_settings": {}}
        self._jobs = {(job.rule, job.assessment, job.model, job.batch): job for job in plan.jobs}
        self._by_assessment = defaultdict(list)
        for job in plan.jobs:
            self._by_assessment[job.assessment].append(job)

    @property
    def works_in_results(self) -> bool:
        """Whether the results folder is Snakemake's working folder."""
        return not self.paths.prefix

    def settings(self, rule: str) -> Callable[[Wildcards], str]:
        """The job's settings file, which `start_run` writes anew if the job is outdated."""

        def settings_file(wildcards: Wildcards) -> str:
            name = self._job(rule, wildcards).settings_file
            if name in self._changes["new_settings"]:
                # While a job's outputs exist, Snakemake would not make its missing input. This is what --force does.
                self._workflow.dag.forcefiles.add(self.paths.prefix + name)
            return self.paths.prefix + name

        return settings_file

    def user_files(self, rule: str) -> Files:
        """The files that the config names for this job. Its settings say which is which."""

        def declared(wildcards: Wildcards) -> list[str]:
            found = map(self._as_input, self._job(rule, wildcards).user_files)
            return list(dict.fromkeys(filter(None, found)))

        return declared

    def each(self, *patterns: str) -> Files:
        """These files of every job under the wildcards: of each batch of a model, or each model of an assessment.

        A stage that the config does not ask for has no job, and so gives no file.
        """
        return lambda wildcards: self._files(patterns, self._jobs_under(wildcards))

    def each_downstream(self, *patterns: str) -> Files:
        """The same, of the assessments that this one names as `downstream`."""

        def files(wildcards: Wildcards) -> list[str]:
            names = self.plan.downstream[wildcards.assessment]
            return self._files(patterns, [job for name in names for job in self._by_assessment[name]])

        return files

    def results(self, wildcards: Wildcards) -> list[str]:
        """All of an assessment's results that come before its report."""
        earlier = (stage for stage in stages.BY_RULE.values() if stage is not stages.REPORT)
        return self._files([pattern for stage in earlier for pattern in stage.results], self._jobs_under(wildcards))

    def fingerprints(self, wildcards: Wildcards) -> list[str]:
        """The hashes of all that an assessment read. Those of `score_cases` cover its batches."""
        reading = (stage for stage in stages.BY_RULE.values() if stage.fingerprint and stage is not stages.BATCH)
        return self._files([stage.fingerprint for stage in reading], self._jobs_under(wildcards))

    def all_files(self) -> list[str]:
        """Named as targets one by one, since Snakemake does not make a missing file that nothing asks for."""
        return [*self._files(list(_RULE_OF), self.plan.jobs), *self.demo_files(), *self.new_settings()]

    def demo_files(self) -> list[str]:
        return [self.paths.prefix + name for job in self._by_assessment[""] for name in job.further_results]

    def new_settings(self) -> list[str]:
        return [self.paths.prefix + name for name in self._changes["new_settings"]]

    # Snakemake neither records nor compares a parameter whose function takes `threads`. So a long list of changes is
    # not stored with every output, and another spelling of the interpreter's path reruns nothing.
    def changes(self, wildcards: Wildcards, threads: int) -> Changes:
        return self._changes

    def step(self, wildcards: Wildcards, threads: int) -> list[str]:
        """Under `--sdm conda` the environment's Python runs a step; otherwise the one that runs Snakemake."""
        in_conda = any(method.name == "CONDA" for method in self._workflow.deployment_settings.deployment_method)
        return ["python" if in_conda else sys.executable, str(resources.STEP_RUNNER)]

    def concluding_group(self, wildcards: Wildcards) -> str:
        """A report that waits for a downstream assessment's cannot travel in one cluster job with it."""
        return "conclude_after_downstream" if self.plan.downstream.get(wildcards.assessment) else "conclude"

    def memory(self, kind: str) -> Callable[[Wildcards, int], int]:
        """In MB. Each retry gets that much more."""
        return lambda wildcards, attempt: attempt * costs.MEMORY_MB[kind].of(self._input_size(wildcards))

    def minutes(self, kind: str) -> Callable[[Wildcards, int], int]:
        return lambda wildcards, attempt: attempt * costs.MINUTES[kind].of(self._input_size(wildcards))

    def measuring_threads(self, wildcards: Wildcards) -> int:
        return costs.measuring_threads(self._input_size(wildcards))

    def drawing_threads(self, wildcards: Wildcards) -> int:
        """Several assessments keep the cores busy by themselves, so each gets its share."""
        n_assessments = len([name for name, jobs in self._by_assessment.items() if name and jobs])
        return max(1, costs.MOST_THREADS // n_assessments)

    def _job(self, rule: str, wildcards: Wildcards) -> PlannedJob:
        key = (rule, *(wildcards.get(name) or "" for name in ("assessment", "model", "batch")))
        if key not in self._jobs:
            raise LookupError(f"The config asks for no job of the rule {' for '.join(filter(None, key))}.")
        return self._jobs[key]

    def _jobs_under(self, wildcards: Wildcards) -> list[PlannedJob]:
        assessment, model = wildcards.get("assessment"), wildcards.get("model")
        jobs = self._by_assessment[assessment] if assessment else self.plan.jobs
        return [job for job in jobs if not model or job.model in (model, "")]

    def _files(self, patterns: Iterable[str], jobs: Iterable[PlannedJob]) -> list[str]:
        by_rule = defaultdict(list)
        for pattern in patterns:
            bare = pattern if pattern in _RULE_OF else pattern.removeprefix(self.paths.prefix)
            by_rule[_RULE_OF[bare]].append(bare)
        return [
            self.paths.prefix + Paths(self.root, job.assessment, job.model, job.batch).relative(pattern)
            for job in jobs
            for pattern in by_rule[job.rule]
        ]

    def _as_input(self, path: str) -> str | None:
        """None for a file that is missing, which its step reports, or that Snakemake cannot name."""
        if self.plan.is_demo and Path(path).is_relative_to(self.root / layout.DEMO_FOLDER):
            generated = self.paths.prefix + Path(path).relative_to(self.root).as_posix()
            return generated if generated in self.demo_files() else self.paths.DEMO_RECORD
        spellings = [name for name in _spellings(path) if not _CANNOT_BE_DECLARED.search(name)]
        for name in spellings:
            if self._is_made_by_the_caller(name):
                return name
        if spellings and os.path.exists(path):  # noqa: PTH110  (Path.exists raises where it may not look)
            return cast(str, ancient(spellings[0]))  # its content decides a rerun, and not its date
        return None

    def _is_made_by_the_caller(self, name: str) -> bool:
        """Only a workflow that has medassay as a module has such rules."""
        return not self.works_in_results and any(rule.is_producer(name) for rule in self._workflow.rules)

    def _input_size(self, wildcards: Wildcards) -> InputSize:
        """That of the assessment's shared tables and of its largest model, or the one that the wildcards name."""
        if not wildcards.get("assessment"):
            return InputSize()
        jobs = [job for job in self._jobs_under(wildcards) if not job.batch]
        shared, of_a_model = (
            max((job.tables_mb for job in jobs if bool(job.model) == has_model), default=0)
            for has_model in (False, True)
        )
        return InputSize(shared + of_a_model, max((job.largest_image_mb for job in jobs), default=0))


def _spellings(path: str) -> list[str]:
    """As the config resolves it, and from the working folder, where a link may stand for one of its folders."""
    spellings = [path, os.path.relpath(path)]
    for link in filter(Path.is_symlink, Path().iterdir()):
        if Path(path).is_relative_to(link.resolve()):
            spellings.append(str(link / Path(path).relative_to(link.resolve())))
    return spellings
