"""The gates on one file. Each returns what `medassay gate --out` writes, and raises InputError on bad input."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from medassay.api import gate_files
from medassay.api.arguments import refuse, require_among
from medassay.formats.write import FORMAT_VERSION
from medassay.verdicts import GateResult

File = str | os.PathLike[str]


def gate_split(
    table: File,
    *,
    id_col: str | None = None,
    split_col: str | None = None,
    seed: int | None = None,
    require_seed: bool = True,
    aliases: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Audits a split for leakage: patients in two partitions, look-alike ids, and a missing seed. It reads no pixels.

    Args:
        table: The path of a table that has one row per patient or per case, with its split.
        id_col: The column of patient ids. By default it is found by its name.
        split_col: The column of splits. By default it is found by its name.
        seed: The seed that a random split was made with. By default it is read from a `seed` or `random_state` column,
            or from a `split_seed.txt` beside the table.
        require_seed: Whether a split with no seed gets the verdict MISSING_SEED. Pass False if it was not random.
        aliases: The table's own names for splits, each with the split that it stands for, as in `{"A": "train"}`.

    Returns:
        The result that `medassay gate split --out` writes. `claims` lists the verdicts, `not_checked` the checks that
        lacked their inputs, and `summary["verdict"]` is `OK` or `MAJOR_CANDIDATE`.

    Raises:
        InputError: The table cannot be read, or an argument is of the wrong type.
    """
    aliases = aliases or {}
    if seed is not None:
        if isinstance(seed, bool) or not hasattr(seed, "__index__"):
            raise refuse("seed", f"{seed!r} is not a whole number", "Give the seed that the split was made with.")
        seed = int(seed)  # it may be a NumPy integer, which JSON cannot hold
    _require_text("id_col", [id_col or ""])
    _require_text("split_col", [split_col or ""])
    _require_text("aliases", [*aliases, *aliases.values()])
    result = gate_files.on_split_table(
        _path("table", table), id_col=id_col, split_col=split_col, seed=seed, require_seed=require_seed, aliases=aliases
    )
    return _as_written(result)


def gate_metrics(manifest: File) -> dict[str, Any]:
    """Checks that the metrics which a manifest declares are the right ones for its task. It checks no numbers.

    Args:
        manifest: The path of a `metrics_manifest.json`.

    Returns:
        The result that `medassay gate metrics --out` writes. `claims` lists the verdicts, `not_checked` the checks that
        lacked their inputs, and `summary["verdict"]` is `OK` or `MAJOR_CANDIDATE`.

    Raises:
        InputError: The file cannot be read, or a field is unknown or has a value that is not allowed.
    """
    return _as_written(gate_files.on_metrics_manifest(_path("manifest", manifest)))


def gate_results_text(text_file: File, *, task: str) -> dict[str, Any]:
    """Checks that the metrics which a text says it reports are the right ones for the task. It checks no numbers.

    Args:
        text_file: The path of a results section, as plain text or Markdown.
        task: The kind of model, as a manifest names it, such as `classification`, `segmentation` or `regression`.

    Returns:
        The result that `medassay gate metrics --out` writes. `claims` lists the verdicts, `not_checked` the checks that
        lacked their inputs, and `summary["verdict"]` is `OK` or `MAJOR_CANDIDATE`.

    Raises:
        InputError: The file cannot be read or is empty, or the task is unknown.
    """
    require_among("task", task, gate_files.rules_by_family())
    return _as_written(gate_files.on_results_text(_path("text_file", text_file), task))


def gate_uncertainty(manifest: File) -> dict[str, Any]:
    """Checks that a manifest declares the uncertainty methods and the validation that its claims need.

    Args:
        manifest: The path of an `uncertainty_manifest.json`.

    Returns:
        The result that `medassay gate uncertainty --out` writes. `claims` lists the verdicts, `not_checked` the checks
        that lacked their inputs, and `summary["verdict"]` is `OK` or `MAJOR_CANDIDATE`.

    Raises:
        InputError: The file cannot be read, or a field is unknown or has a value that is not allowed.
    """
    return _as_written(gate_files.on_uncertainty_manifest(_path("manifest", manifest)))


def gate_explainability(manifest: File) -> dict[str, Any]:
    """Checks that saliency maps are declared as tested and measured, and that no more is claimed than they can show.

    Args:
        manifest: The path of an `explainability_report.json`.

    Returns:
        The result that `medassay gate explainability --out` writes. `claims` lists the verdicts, `not_checked` the
        checks that lacked their inputs, and `summary["verdict"]` is `OK` or `MAJOR_CANDIDATE`.

    Raises:
        InputError: The file cannot be read, or a field is unknown or has a value that is not allowed.
    """
    return _as_written(gate_files.on_explainability_report(_path("manifest", manifest)))


def _require_text(argument: str, names: Iterable[object]) -> None:
    if not all(isinstance(name, str) for name in names):
        raise refuse(argument, "names must be text", "Give each name as a string, spelt as in the table.")


def _path(argument: str, file: object) -> str:
    if not isinstance(file, str | os.PathLike):
        raise refuse(
            argument,
            f"this is a {type(file).__name__}, not a path",
            "Save it to a file, and give the path of that file.",
        )
    return str(os.fspath(file))


def _as_written(result: GateResult) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **result.to_json()}
