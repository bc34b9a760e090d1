"""The jobs that a config asks for: each one's settings, the user's files that it reads, and what it follows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from medassay.analyses.monitoring.logbook import has_changed_since
from medassay.analyses.readers.options import ReadersOptions
from medassay.analyses.saliency.options import SaliencyModelOptions, SaliencyOptions
from medassay.analyses.uncertainty.options import SAMPLED, UncertaintyModelOptions, UncertaintyOptions, files_of
from medassay.audits.design.options import DesignOptions
from medassay.cohort.seeds import seed_file_beside
from medassay.config.entries import Entry
from medassay.config.load import Config
from medassay.config.owners import analysis_options
from medassay.evaluation.options import CaseFileOptions
from medassay.formats.sheets import file_of
from medassay.notes import notes_to_json
from medassay.pipeline import layout, stages
from medassay.pipeline.demo_parts import parts_holding
from medassay.pipeline.early_settings import settings_for_batches, settings_for_cohort
from medassay.pipeline.fingerprints import UserFiles, image_names, user_files
from medassay.pipeline.hashes import code_hashes, content_hash, versions
from medassay.pipeline.layout import Paths
from medassay.pipeline.model_files import per_case_paths, table_paths
from medassay.pipeline.reruns import Job, Reruns
from medassay.pipeline.stages import Stage
from medassay.settings import Assessment, Model, Need
from medassay.tasks import task_options

_USUAL_BATCH_SIZE = 20
_MOST_BATCHES = 50  # by default; a job takes a second to start
_NO_FILES = UserFiles()


def plan_jobs(config: Config, reruns: Reruns, *, announces_outcome: bool = False) -> list[Job]:
    """Each job comes after those that it follows."""
    planner = _Planner(config, reruns)
    if config.demo:
        planner.add_demo()
    for entry in sorted(config.assessments, key=lambda entry: bool(entry.settings.downstream)):
        planner.add_assessment(entry)
    names = [entry.settings.name for entry in config.assessments]
    settings = {"assessments": names, "announces_outcome": announces_outcome}
    planner.add(stages.ENFORCE, Paths(config.output_dir), settings, follows=planner.jobs)
    return planner.jobs


@dataclass(frozen=True)
class _Audited:
    """An assessment whose models can now be planned."""

    entry: Entry
    paths: Paths
    audit: Job


class _Planner:
    def __init__(self, config: Config, reruns: Reruns) -> None:
        self.config, self.reruns = config, reruns
        self.jobs: list[Job] = []
        self._code, self._versions = code_hashes(), versions()
        self._designs: dict[str, Job] = {}
        self._demo: Job | None = None

    def add(self, stage: Stage, paths: Paths, settings: Mapping[str, Any], **details: Any) -> Job:
        self.jobs.append(self._job(stage, paths, settings, **details))
        return self.jobs[-1]

    def add_demo(self) -> None:
        assert self.config.demo
        parts = parts_holding(self.config.demo_paths)
        self._demo = self.add(
            stages.DEMO,
            Paths(self.config.output_dir),
            {"demo": asdict(self.config.demo), "parts": list(parts)},
            further_results=[f"{layout.DEMO_FOLDER}/{path}" for part in parts.values() for path in part.paths()],
        )

    def add_assessment(self, entry: Entry) -> None:
        settings, paths = entry.settings, Paths(self.config.output_dir, entry.settings.name)
        first = len(self.jobs)
        download = self._add_download(entry, paths)
        audited = _Audited(entry, paths, self._add_audits(entry, paths, download))
        gates = [self._add_model(audited, model) for model in entry.models]
        if settings.medmnist and entry.export is not None:
            export = {"medmnist": _data_set(settings), "export": entry.export, "seed": self.config.bootstrap.seed}
            self.add(stages.EXPORT, paths, export, reads=user_files([entry.archive]), follows=[download])
        shared = self._settings_of(settings, entry.models)
        # Where models are compared, the design's claim is about the newest candidate.
        claimed = {**shared, "claimed_for": list(entry.pairs)[-1:]}
        design = self._designs[settings.name] = self.add(stages.DESIGN, paths, claimed, follows=[audited.audit, *gates])
        if entry.release:
            # Under `enforce`, an exit code of 0 must not vouch for a release that was never read.
            unread = entry.unread if entry.release.get("enforce") else {}
            release = {"release": entry.release, "pairs": entry.pairs, "unread": unread}
            self.add(stages.RELEASE, paths, {**shared, **release}, follows=[design])
        if readers := ReadersOptions.of(settings).readers:
            options = task_options(settings)
            scored = [job for job in self.jobs[first:] if job.stage is stages.SCORES]
            masks = [*readers.mask_folders().values()]
            if readers.masks:  # they are laid on the reference, beside each model's masks
                masks += [path for model in entry.models for path in per_case_paths(model, settings)]
            reads = user_files([readers.ratings, *options.cohort_files()], trees=[*masks, *options.case_folders()])
            self.add(stages.READERS, paths, shared, reads=reads, follows=[audited.audit, *scored])
        report = {
            "export": entry.export if settings.medmnist else None,
            "release": entry.release,
            "warnings": notes_to_json(entry.warnings),
            "show_ids": entry.show_ids,
            "paper": entry.paper,
            "demo": asdict(self.config.demo) if self.config.demo else None,
            "config_sha256": content_hash(self.config.stated.get(settings.name)),
            "config_is_a_file": self.config.is_a_file,
        }
        downstream = [
            job for job in self.jobs if job.stage is stages.REPORT and job.paths.assessment in settings.downstream
        ]
        self.add(stages.REPORT, paths, {**shared, **report}, follows=[*self.jobs[first:], *downstream])

    def _add_download(self, entry: Entry, paths: Paths) -> Job | None:
        if not (entry.settings.medmnist and entry.settings.medmnist["download"]):
            return None
        is_absent = not Path(str(entry.archive)).exists()
        return self.add(stages.DOWNLOAD, paths, {"medmnist": _data_set(entry.settings)}, must_run=is_absent)

    def _add_audits(self, entry: Entry, paths: Paths, download: Job | None) -> Job:
        settings = settings_for_cohort(entry.settings)
        options = task_options(settings)
        tables = [*settings.table_paths(), *options.cohort_files(), *_seed_files(settings)]
        tables += ReadersOptions.of(settings).files_of_the_cases(settings)
        fold_folders = [path for path in settings.paths_that_may_give_folds() if Path(path).is_dir()]
        fold_files = [path for path in settings.paths_that_may_give_folds() if path not in fold_folders]
        cohort = self.add(
            stages.COHORT,
            paths,
            {"assessment": asdict(settings), "problems": [asdict(problem) for problem in entry.problems]},
            # Only the names of the masks, so that one changed mask does not redo the cohort and every batch after it.
            reads=user_files([*tables, *fold_files], names=[*options.case_folders(), *fold_folders]),
            follows=[download],
        )
        pixels = None
        if settings.has_images:
            images = user_files([entry.archive], trees=[settings.images])
            pixels = self.add(stages.PIXELS, paths, {"assessment": asdict(settings)}, reads=images, follows=[cohort])
        assessment = asdict(replace(settings, waivers=entry.settings.waivers))
        return self.add(
            stages.AUDIT,
            paths,
            {"assessment": assessment, "trained_on": entry.trained_on, "has_models": bool(entry.models)},
            reads=user_files(entry.trained_on.values()),
            follows=[cohort, pixels],
        )

    def _add_model(self, audited: _Audited, model: Model) -> Job:
        entry, settings, paths = audited.entry, audited.entry.settings, audited.paths.of_model(model.name)
        shared = self._settings_of(settings, [model])
        batches = self._batches(audited, model)
        self.jobs += batches
        options = task_options(settings)
        case_files = [*per_case_paths(model, settings), *options.case_folders()]
        scores = self.add(
            stages.SCORES,
            paths,
            {**shared, "n_batches": len(batches)},
            reads=user_files([*table_paths(model, settings), *options.cohort_files()], trees=case_files),
            follows=[audited.audit, *batches],
        )
        # The worst cases' files are read again, to draw them.
        drawn = [*case_files, settings.images] if options.has_case_files else []
        analysed = [path for analysis in analysis_options() for path in analysis.of(settings).input_files(model)]
        measuring = [
            self.add(stages.METRICS, paths, shared, reads=user_files(analysed, trees=drawn), follows=[scores]),
            self.add(stages.CALIBRATION, paths, shared, follows=[scores]),
            *self._add_uncertainty(audited, model, scores),
            *self._add_saliency(audited, model),
        ]
        if Need.TIMELINE in settings.needs:  # it reads the predictions of the cases without a label
            reads = user_files(table_paths(model, settings))
            # The job adds to its logbook, which therefore cannot be among the files that it reads.
            has_changed = has_changed_since(paths(layout.LOGBOOK), paths(layout.MONITORING_RECORD))
            measuring.append(
                self.add(stages.MONITORING, paths, shared, reads=reads, follows=[scores], must_run=has_changed)
            )
        manifest = self.add(
            stages.MANIFEST,
            paths,
            {**shared, "stages": [job.stage.rule for job in measuring], "siblings": _siblings(entry)},
            follows=[*measuring, *(self._designs[name] for name in settings.downstream)],
        )
        return self.add(stages.GATE, paths, shared, reads=user_files([model.metrics_manifest]), follows=[manifest])

    def _add_uncertainty(self, audited: _Audited, model: Model, scores: Job) -> list[Job]:
        settings, manifest = audited.entry.settings, UncertaintyModelOptions.of(model).uncertainty_manifest
        is_asked_for = UncertaintyOptions.of(settings).is_stated("uncertainty")
        is_needed = is_asked_for or DesignOptions.of(settings).design.claims_clinical_use
        if not (manifest or (is_needed and audited.entry.wants_uncertainty(model))):
            return []
        files = files_of(settings, model.name)
        options = task_options(settings)
        # A member's masks are laid on the reference, and its folder may have a subfolder for each case.
        draws = [path for key in SAMPLED.values() for path in files.get(key, ())]
        masks = [*draws, *options.case_folders()] if draws and options.has_case_files else []
        tables = [path for paths in files.values() for path in paths if path not in masks]
        reads = user_files([manifest, *tables], trees=masks)
        content = {**self._settings_of(settings, [model]), "files": files}
        paths = audited.paths.of_model(model.name)
        return [self.add(stages.UNCERTAINTY, paths, content, reads=reads, follows=[scores])]

    def _add_saliency(self, audited: _Audited, model: Model) -> list[Job]:
        settings, stated = audited.entry.settings, SaliencyModelOptions.of(model)
        if not (stated.saliency or stated.explainability_report):
            return []
        maps = SaliencyOptions.of(settings).map_paths(model)
        reads = user_files([stated.explainability_report], trees=[*maps, settings.images])
        paths, content = audited.paths.of_model(model.name), self._settings_of(settings, [model])
        return [self.add(stages.SALIENCY, paths, content, reads=reads, follows=[audited.audit])]

    def _batches(self, audited: _Audited, model: Model) -> list[Job]:
        settings, paths = audited.entry.settings, audited.paths.of_model(model.name)
        folders = per_case_paths(model, settings)
        shared = {"assessment": asdict(settings_for_batches(settings)), "models": [asdict(model)]}

        def in_batches(number: int) -> list[Job]:
            content = {**shared, "n_batches": number}
            reads = user_files(names=[*folders, *task_options(settings).case_folders()])
            return [
                self._job(stages.BATCH, paths.of_batch(batch), content, reads=reads, follows=[audited.audit])
                for batch in range(number)
            ]

        # A folder that another rule made was empty when its batches were counted. That is no reason to redo them.
        earlier = in_batches(self.reruns.last_settings(stages.BATCH, paths.of_batch(0)).get("n_batches", 0))
        if earlier and not any(job.is_outdated for job in earlier):
            return earlier
        return in_batches(_count_batches(folders, settings))

    def _settings_of(self, settings: Assessment, models: Sequence[Model]) -> dict[str, Any]:
        return {
            "assessment": asdict(settings),
            "bootstrap": asdict(self.config.bootstrap),
            "models": [asdict(model) for model in models],
        }

    def _job(
        self,
        stage: Stage,
        paths: Paths,
        settings: Mapping[str, Any],
        *,
        reads: UserFiles = _NO_FILES,
        follows: Iterable[Job | None] = (),
        further_results: Sequence[str] = (),
        must_run: bool = False,
    ) -> Job:
        earlier = list(filter(None, follows))
        if self._demo and any(Path(path).is_relative_to(paths(layout.DEMO_FOLDER)) for path in reads.paths()):
            earlier.append(self._demo)
        draws_pages = stage in (stages.REPORT, stages.ENFORCE)
        content = {
            "results_folder": str(paths.root),
            "assessment_name": paths.assessment,
            "batch": paths.batch,
            **settings,
            "reads": asdict(reads),
            "results": [paths.relative(pattern) for pattern in stage.results],
            "limits": self.config.limits,
            "versions": self._versions,
            "code_sha256": self._code.everything if draws_pages else self._code.without_report,
        }
        job = Job(stage, paths, content, reads, further_results)
        return self.reruns.decide(job, must_run=must_run or any(other.is_outdated for other in earlier))


def _data_set(settings: Assessment) -> dict[str, Any]:
    source = settings.medmnist
    assert source
    return {"flag": source["flag"], "size": source["size"], "root": source["root"]}


def _seed_files(settings: Assessment) -> list[str]:
    if settings.split_seed is not None or settings.split_source:
        return []
    seed_files = [seed_file_beside(file_of(table)) for table in settings.table_paths()]
    return [str(file) for file in seed_files if file.exists()]


def _count_batches(paths: Sequence[str], settings: Assessment) -> int:
    folders = [path for path in paths if not Path(file_of(path)).is_file()]
    if not folders:
        return 0
    n_files = sum(len(image_names(folder) or ()) for folder in folders)
    if size := CaseFileOptions.of(settings).batch_size:
        return max(1, math.ceil(n_files / size))
    return min(_MOST_BATCHES, max(1, math.ceil(n_files / _USUAL_BATCH_SIZE)))


def _siblings(entry: Entry) -> list[str]:
    """Only downstream evidence needs the other models' names. Elsewhere a new model must not redo the others."""
    return [model.name for model in entry.models] if entry.settings.downstream else []
