"""What `{fold}` stands for in a config's paths, as the files that exist show it."""

import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from medassay.cohort.factors import natural_order
from medassay.cohort.folds import fold_label
from medassay.errors import Problem, Problems
from medassay.formats.sheets import file_of
from medassay.phrases import count
from medassay.settings import EVERY_SPLIT, FOLD, Assessment, Model, paths_in


def with_folds_found(
    settings: Assessment, models: Sequence[Model], problems: Problems
) -> tuple[Assessment, list[Model]]:
    """Returns the settings and the models with their folds. `problems` gains each pattern that finds too few."""
    split_folds = _folds_in(paths_in(settings.splits), settings, "splits", problems)
    found, fold_predictions = [], dict[str, dict[str, str]]()
    for model in models:
        patterns = [path for path in paths_in(model.predictions) if FOLD in path]
        if patterns and split_folds and not any(map(_spellings_matching, patterns)):
            folds = split_folds  # the files are missing, or another rule has yet to make them
        else:
            folds = _folds_in(patterns, settings, f"models.{model.name}.predictions", problems)
        found.append(replace(model, folds=folds))
        by_split = model.predictions if isinstance(model.predictions, dict) else dict.fromkeys([EVERY_SPLIT], patterns)
        for split, paths in by_split.items():
            for pattern in paths_in(paths):
                if FOLD in pattern:
                    files = {name: pattern.replace(FOLD, spelling) for name, spelling in folds.items()}
                    fold_predictions.setdefault(split, files)
    return replace(settings, split_folds=split_folds, fold_predictions=fold_predictions), found


def _folds_in(paths: Iterable[str], settings: Assessment, key: str, problems: Problems) -> dict[str, str]:
    """Returns each fold's name in the results, with its spelling in these paths."""
    patterns = [path for path in paths if FOLD in path]
    if not patterns:
        return {}
    spellings = set[str]().union(*map(_spellings_matching, patterns))
    # Beside numbered folds, nnU-Net keeps `fold_all`, and CLAM `splits_0_bool.csv`.
    spellings = set(filter(str.isdecimal, spellings)) or set(filter(fold_label, spellings))
    folds = {fold_label(spelling): spelling for spelling in sorted(spellings, key=natural_order)}

    def report(cause: str, remedy: str, code: str) -> None:
        problems.add(Problem(settings.config_file, settings.key(key), cause, remedy, code=code))

    if len(folds) < len(spellings):
        cause = "two of the files that match the pattern are for the same fold, such as 1 and 01"
        report(cause, "Keep one file for each fold.", "AMBIGUOUS_FILE")
    elif len(folds) < 2:
        cause = f"the pattern matches the files of {count(len(folds), 'fold')}, and a cross-validation needs two"
        remedy = "Correct the pattern. A relative path starts at the config's folder."
        report(cause, remedy, "MISSING_FILE")
    return folds


def _spellings_matching(pattern: str) -> set[str]:
    """Where `{fold}` occurs twice in a path, it is the same fold."""
    first, *rest = file_of(pattern).split(FOLD)
    if not rest:
        return set()
    expression = re.compile(re.escape(first) + "([^/]+)" + r"(?:\1)".join(map(re.escape, rest)))
    paths = glob.glob("*".join(map(glob.escape, [first, *rest])))  # noqa: PTH207
    matches = filter(None, map(expression.fullmatch, paths))
    return {match[1] for match in matches if not match[1].startswith("~$")}
