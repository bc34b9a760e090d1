"""The design of a reader study: which readers are compared, on which cases, and with which arm."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medassay.analyses.readers.gate import reader_claim
from medassay.analyses.readers.names import key_of, position_of
from medassay.analyses.readers.study import Panel, ReaderStudy
from medassay.errors import InputError, Problem
from medassay.options.types import as_list
from medassay.phrases import count, listing, quoted
from medassay.settings import refuse_setting
from medassay.stats.arrays import Bools
from medassay.verdicts import Claim


@dataclass(frozen=True)
class Design:
    """What is compared with the reference standard.

    Attributes:
        readers: The positions in the panel of the readers who had no part in the reference standard.
        baseline: The position of the arm that the others and the models are compared with.
        cases: For each of these readers, a mask of the panel's cases that the reader read in every arm.
        n_groups: The number of different sets of cases that the readers read.
        has_separate_patients: Whether no patient has cases in two of those sets.
    """

    readers: list[int]
    baseline: int
    cases: list[Bools]
    kind: Literal["crossed", "split_plot", "incomplete"]
    n_groups: int
    has_separate_patients: bool = False


def makers_of_the_reference(panel: Panel, study: ReaderStudy) -> list[int]:
    """Returns the positions of the readers whom the config lists in `made_reference`."""
    names = as_list(study.options.made_reference)
    return sorted({position_of(name, panel.readers, study.settings, "made_reference", "reader") for name in names})


def design_of(panel: Panel, readers: list[int], study: ReaderStudy) -> tuple[Design, list[Claim]]:
    """Returns the design for these readers, with a finding unless each of them read every case in every arm."""
    baseline = baseline_arm(panel, study)
    was_read = panel.was_read[:, readers]
    in_every_arm = np.asarray(was_read.all(axis=0))
    _refuse_readers_without_cases(panel, readers, in_every_arm)
    groups = np.unique(in_every_arm, axis=0)
    is_paired, are_apart = bool((was_read == in_every_arm).all()), groups.sum(axis=0).max() == 1
    if is_paired and len(groups) == 1:
        return Design(readers, baseline, list(in_every_arm), "crossed", 1), []
    if is_paired and are_apart:
        finding = (
            f"The readers form {len(groups):,} groups, and each group read its own cases (a split-plot design). The "
            "analysis allows for this."
        )
        patients = np.concatenate([np.unique(panel.patients[cases]) for cases in groups])
        are_separate = len(np.unique(patients)) == len(patients)
        design = Design(readers, baseline, list(in_every_arm), "split_plot", len(groups), are_separate)
        return design, [reader_claim("NOT_FULLY_CROSSED", panel.path, finding)]

    is_read = was_read.any(axis=(0, 1))
    is_missing = ~was_read & is_read
    n_missing, n_expected = int(is_missing.sum()), len(panel.arms) * len(readers) * int(is_read.sum())
    if study.options.missing_ratings != "exclude":
        lacking = [panel.readers[reader] for own, reader in enumerate(readers) if is_missing[:, own].any()]
        cause = (
            f"the design is neither fully crossed nor split-plot: {n_missing:,} of {n_expected:,} ratings are missing, "
            f"from {quoted(lacking)}"
        )
        remedy = (
            "Supply the missing ratings. If they are missing by plan or by chance, set `missing_ratings: exclude` "
            "under `readers` to analyse each reader on the cases that this reader rated in every arm."
        )
        ids = quoted(study.cohort.case_ids[case] for case in panel.cases[is_missing.any(axis=(0, 1))])
        raise InputError(Problem(panel.path, "", cause, remedy, ids, code="MISSING_CASE"))
    finding = (
        f"Of {n_expected:,} possible ratings, {count(n_missing, 'is', 'are')} missing. Each reader was analysed on the "
        "cases that this reader rated in every arm."
    )
    design = Design(readers, baseline, list(in_every_arm), "incomplete", len(groups))
    return design, [reader_claim("NOT_FULLY_CROSSED", panel.path, finding)]


def baseline_arm(panel: Panel, study: ReaderStudy) -> int:
    """Returns the position of the arm that the others and the models are compared with."""
    settings, stated = study.settings, study.options.baseline
    if shared := [arm for arm in panel.arms if key_of(arm) in map(key_of, study.models)]:
        cause = f"an arm of the reader study and a model are both named {quoted(shared)}"
        raise refuse_setting(settings, "models", cause, "Give the model another name.", code="CONFLICTING_KEYS")
    if stated:
        return position_of(stated, panel.arms, settings, "baseline", "arm")
    if len(panel.arms) > 1:
        cause = (
            f"the ratings have the arms {quoted(panel.arms)}, and nothing says which one the others are compared with"
        )
        remedy = "Add `baseline` under `readers`, with the arm that stands for current practice."
        raise refuse_setting(settings, "readers", cause, remedy, code="MISSING_KEY")
    return 0


def _refuse_readers_without_cases(panel: Panel, readers: list[int], in_every_arm: Bools) -> None:
    lacking = [panel.readers[reader] for reader, cases in zip(readers, in_every_arm, strict=True) if not cases.any()]
    if not lacking:
        return
    cause = f"no case was rated by {listing(map(repr, lacking))}"
    remedy = "To leave a reader out, list the others in `names` under `readers`."
    if len(panel.arms) > 1:
        cause += " in every arm"
        remedy = f"Arms can be compared only where the same readers read the same cases in each. {remedy}"
    raise InputError(Problem(panel.path, "", cause, remedy, code="MISSING_CASE"))
