"""Which files of a results folder medassay wrote. No other file is ever replaced or removed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from medassay.formats.write import read_json, write_json
from medassay.pipeline import layout
from medassay.pipeline.hashes import InputHashes, file_hash
from medassay.pipeline.layout import Paths

RESULT_HASHES = ".results.json"  # a job leaves them beside its settings file

_CHARACTERS_TO_READ = 4096
_ANY_JSON = r'\A\{\s*"format_version"'
# How each kind of result begins, by its name or else its extension.
_SIGNATURES = {
    "status.json": r'(?s)\A(?=.*"format_version")(?=.*"exit_code")',  # other tools write an exit code there too
    "provenance.json": _ANY_JSON + r'[^{]*"assessment"',
    "README.txt": r"medassay generated",
    "metrics.csv": r"\Acohort,subgroup,target,metric,estimate,",
    "comparison.csv": r"\Abaseline,candidate,(cohort,subgroup|target,metric,random),",
    "performance.csv": r"\Aarm,reader,target,metric,",
    "agreement.csv": r"\Aarm,readers,target,metric,",
    "subgroup_differences.csv": r"\Acohort,factor,level,against,",
    "sites.csv": r"\Atarget,metric,n_sites,",
    "changed_patients.csv": r"\Abaseline,candidate,cohort,patient_id,",
    "monitoring.csv": r"\Aperiod,target,metric,estimate,",
    "cusum.csv": r"\Acase_id,date,chart,value,",
    ".csv": r"\Acase_id,patient_id,cohort,target",
    ".html": r'content="medassay',
    ".md": r"(Built|Report created) \d{4}-\d\d-\d\d \d\d:\d\d UTC",
    ".json": _ANY_JSON,
    ".jsonl": r'"format_version"',
}


def has_our_signature(path: Path) -> bool:
    """Returns whether the file exists and begins as medassay's result of that name does."""
    signature = _SIGNATURES.get(path.name) or _SIGNATURES.get(path.suffix)
    if signature is None:
        return False
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            beginning = file.read(_CHARACTERS_TO_READ)
    except OSError:
        return False
    return re.search(signature, beginning) is not None


@contextmanager
def recording_results(root: Path, settings_file: Path, results: Sequence[str]) -> Iterator[None]:
    """Notes the hashes of the results that a job writes, so that an edit shows even before there is a provenance.

    Args:
        results: Their paths from the results folder.
    """
    record = settings_file.with_name(settings_file.name.partition(".")[0] + RESULT_HASHES)
    record.unlink(missing_ok=True)
    yield
    if results:
        write_json(record, {"results": {name: file_hash(root / name) for name in results}}, compact=True)


class Ownership:
    """Tells one assessment's results from other files, and from results that have been edited.

    Args:
        paths: The assessment's paths.
        hashes: Gives the files' present hashes.
    """

    def __init__(self, paths: Paths, hashes: InputHashes) -> None:
        self._paths = paths
        self._present_hashes = hashes
        self._provenance = paths(layout.PROVENANCE)

    def is_ours(self, path: Path) -> bool:
        """Returns whether medassay wrote the file.

        After a complete run, the provenance lists every result but itself. After an interrupted run there is no
        provenance, and the file's signature decides.
        """
        if self._recorded_hashes is None:
            has_run = self._paths(layout.WORK).is_dir()
            return has_run and has_our_signature(path)
        if path == self._provenance:
            return has_our_signature(path)
        return path in self._recorded_hashes

    def was_edited(self, path: Path) -> bool:
        """Returns whether the file's hash differs from the one in the provenance or, without one, from its job's."""
        recorded = (self._recorded_hashes or self._hashes_of_jobs).get(path)
        return recorded is not None and path.exists() and self._present_hashes.of_file(path) != recorded

    def may_remove(self, path: Path) -> bool:
        return self.is_ours(path) and not self.was_edited(path)

    @cached_property
    def _hashes_of_jobs(self) -> dict[Path, str | None]:
        hashes: dict[Path, str | None] = {}
        for file in self._paths(layout.WORK).rglob(f"*{RESULT_HASHES}") if self._paths.assessment else ():
            with suppress(OSError, ValueError, KeyError):
                hashes |= {self._paths.root / name: digest for name, digest in read_json(file)["results"].items()}
        return hashes

    @cached_property
    def _recorded_hashes(self) -> dict[Path, str | None] | None:
        """The hash of each result in the provenance, or None if the provenance cannot be read."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            outputs = read_json(self._provenance)["outputs"]
            return {self._provenance.parent / output["path"]: output["sha256"] for output in outputs}
        return None
