"""Turns a cross-validation that the config declares into splits: who is held out, in which fold, under which name."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from medassay.cohort.cases import Cases
from medassay.cohort.fold_sources import cases_predicted_in
from medassay.cohort.folds import fold_partition
from medassay.cohort.partitions import EXCLUDED, Membership, Partitions, SplitNames, is_fold
from medassay.errors import InputError
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import EVERY_SPLIT, ONLY_TEST_CASES, Assessment, refuse_setting

_GIVE_FOLDS = "Name the column of `cases` that holds each case's fold with `folds`, or give `splits` for each fold."


def with_held_out_split(
    cases: Cases, evaluated: Collection[str], settings: Assessment, names: SplitNames, *, predicts_every_case: bool
) -> Cases:
    """Returns the cases with the held-out ones in one split: `val` beside a fixed test set, and otherwise `test`.

    Args:
        evaluated: The splits of `evaluate_on`. Asking for `val` and not for `test` keeps the name `val`.
        predicts_every_case: Whether a model's files name every case that it was run on.
    """
    splits = {member.split for member in cases.members}
    folded_splits = {member.split for member in cases.members if member.fold}
    name = "val" if "test" in splits or ("val" in evaluated and "test" not in evaluated) else "test"
    if folded_splits:
        if name == "test" and "val" in folded_splits:
            return _renamed(cases, "val", "test")
        return cases
    if cases.out_of_fold:
        return _with_pooled_folds(cases, name, settings)
    return _with_folds_of_predictions(cases, settings, names, predicts_every_case=predicts_every_case)


def _renamed(cases: Cases, old: str, new: str) -> Cases:
    all_cases = cases.all_cases
    all_cases.placements = [row._replace(split=new) if row.split == old else row for row in all_cases.placements]
    members = [member._replace(split=new) if member.split == old else member for member in cases.members]
    return replace(cases, members=members)


def _with_pooled_folds(cases: Cases, name: str, settings: Assessment) -> Cases:
    """For folds that divide the development cases among them, whatever split the table gives those cases."""
    rows = {row for row, _ in cases.out_of_fold}
    others = [member for member in cases.members if member.row not in rows or not _is_development(member.split)]
    if any(member.split == name for member in others):
        cause = "the held-out cases would be the validation set, but some cases without a fold are in that split"
        remedy = "Give those cases a fold, or another split, such as `calibration`, which `tune_on` can then name."
        raise refuse_setting(settings, "folds", cause, remedy, code="CONFLICTING_VALUES")

    # The folds are compared with each other apart from the splits, among which they count as one.
    all_cases = cases.all_cases
    all_cases.inner_folds += [row for row in all_cases.placements if is_fold(row.split)]
    has_fixed_test_set = any(member.split == "test" for member in others)
    audited_as = "train" if has_fixed_test_set else name
    patients = {cases.patients[row].identity(settings.patient_scope) for row in rows}
    fixed_rows = [member for member in others if member.split == "val"]
    all_cases.placements = [
        row._replace(split=audited_as)
        if _is_development(row.split) and row.patient.identity(settings.patient_scope) in patients
        else row
        for row in all_cases.placements
    ]
    all_cases.add_placements(cases.table, Partitions("", fixed_rows), cases.patients)

    members = [*others, *(Membership(row, name, fold) for row, fold in sorted(cases.out_of_fold))]
    if has_fixed_test_set:
        members += [Membership(row, "train") for row in sorted(rows)]
    return replace(cases, members=members)


def _is_development(split: str) -> bool:
    return split in ("train", "val") or is_fold(split)


def _with_folds_of_predictions(
    cases: Cases, settings: Assessment, names: SplitNames, *, predicts_every_case: bool
) -> Cases:
    """Where only the predictions have folds, a fold holds out the test cases that its file names.

    A test set that the config or the table fixes, and that several folds' files share, is left as it is.
    """
    by_split = {split and names.name(split): paths for split, paths in settings.fold_predictions.items()}
    paths = by_split.get("test") or by_split.get(EVERY_SPLIT) or {}
    is_fixed = bool(cases.all_cases.split_col) or settings.split_source in ONLY_TEST_CASES
    test_rows = [member.row for member in cases.members if member.split == "test"]
    rows_by_fold = {}
    if predicts_every_case and not settings.splits:
        known = cases.all_cases.patient_of_case
        for label, path in paths.items():
            keys = cases_predicted_in(path, cases.id_column.name, known, settings, names) or set()
            rows_by_fold[fold_partition(label)] = {row for row in test_rows if cases.ids.keys[row] in keys}

    held_out = set[int]().union(*rows_by_fold.values())
    is_known = bool(rows_by_fold) and all(rows_by_fold.values())
    is_disjoint = is_known and sum(map(len, rows_by_fold.values())) == len(held_out)
    if is_fixed and not is_disjoint:
        return cases
    if not is_known:
        raise _refuse(settings, "the files of the folds do not each name the cases that their fold held out")
    if not is_disjoint and any(rows == held_out for rows in rows_by_fold.values()):
        cause = "one fold's file names every predicted case, so the files do not show which cases each fold held out"
        raise _refuse(settings, cause, " If all folds share one external test set, set `split_source: external`.")

    left_out = sorted(set(test_rows) - held_out)
    members = [Membership(row, "test", fold) for fold, rows in rows_by_fold.items() for row in sorted(rows)]
    all_cases = cases.all_cases
    all_cases.split_col = all_cases.split_col or "the predictions of each fold"
    if is_disjoint:
        _refuse_cases_without_fold(cases, left_out, settings)
        inner = [Membership(member.row, member.fold) for member in members]
        all_cases.add_placements(cases.table, Partitions("", [], inner), cases.patients)
        members += [Membership(row, EXCLUDED) for row in left_out]
    else:
        for fold, rows in rows_by_fold.items():
            members += [Membership(row, "train", fold) for row in test_rows if row not in rows]
        all_cases.placements = []
        all_cases.add_placements(cases.table, Partitions("", members), cases.patients)
    others = [member for member in cases.members if member.split != "test"]
    warnings = [*cases.warnings, *_warn_of_inference(len(left_out))]
    return replace(cases, members=[*others, *members], warnings=warnings)


def _refuse(settings: Assessment, cause: str, other_way: str = "") -> InputError:
    return refuse_setting(settings, "folds", cause, _GIVE_FOLDS + other_way, code="MISSING_KEY")


def _refuse_cases_without_fold(cases: Cases, rows: list[int], settings: Assessment) -> None:
    if rows and settings.missing_predictions != "exclude":
        cause = f"{count(len(rows), 'case is', 'cases are')} in the predictions of no fold"
        remedy = (
            "Check that no fold's file is missing. To exclude these cases, and have the report say how many there "
            "are, set `missing_predictions: exclude`."
        )
        ids = quoted(cases.ids.spellings[row] for row in rows)
        raise cases.table.refuse(cause, remedy, rows=rows, ids=ids, code="MISSING_CASE")


def _warn_of_inference(n_left_out: int) -> Iterable[Note]:
    yield Note(
        "FOLDS_FROM_PREDICTIONS",
        "Each fold was taken to have held out exactly the cases in its predictions. If those include cases that the "
        "fold's model was trained on, the results are too good.",
    )
    if n_left_out:
        template = "{cases} in the predictions of no fold, and so not evaluated."
        yield Note("CASES_IN_NO_FOLD", template, cases=count(n_left_out, "case was", "cases were"))
