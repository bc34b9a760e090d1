"""`medassay medmnist`: what `python -m medmnist` offers, but for `clean` and the bulk download."""

import json
import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

from medassay.errors import Exit, InputError, Problem
from medassay.medmnist.archive import Archive
from medassay.medmnist.download import download
from medassay.medmnist.evaluator import Evaluator
from medassay.medmnist.export import available_cores, export_images
from medassay.medmnist.names import parse_name
from medassay.medmnist.pictures import picture_format
from medassay.medmnist.registry import DEFAULT_ROOT, INFO, DataSet

# Python Fire takes each of a command's flags by position too.
_POSITIONS = {
    "info": ("flag",),
    "save": ("flag", "folder", "postfix", "root", "download", "size"),
    "evaluate": ("path", "root"),
}
_REQUIRED = ("flag", "folder", "path")
_SWITCH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def run(options: Namespace) -> Exit:
    if options.action == "available":
        for flag, info in INFO.items():
            sizes = ", ".join(map(str, info["sizes"]))
            print(f"{flag:<16} {info['python_class']:<16} {info['task']:<26} {info['license']:<13} sizes {sizes}")
        return Exit.PASSED
    values = _values(options)
    root = values.get("root", DEFAULT_ROOT)
    if options.action == "info":
        print(json.dumps(DataSet.named(values["flag"]).info, indent=4))
    elif options.action == "save":
        _save(values, root, options.cores)
    else:
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always", UserWarning)
            Evaluator.parse_and_evaluate(Path(values["path"]).expanduser(), options.run, root)
        name = parse_name(values["path"])
        _note(
            *(doubt.message for doubt in doubts),
            *Archive(DataSet.named(str(name.flag), name.size), root).departures(),
        )
    return Exit.PASSED


def _values(options: Namespace) -> dict[str, Any]:
    names = _POSITIONS[options.action]
    values = {name: value for name in names if (value := getattr(options, name)) is not None}
    free = [name for name in names if name not in values]
    if len(options.values) > len(free):
        raise InputError(
            Problem(f"medassay medmnist {options.action}", "", "there are too many arguments", "See --help.")
        )
    values |= dict(zip(free, options.values, strict=False))
    if lacking := [name for name in free if name in _REQUIRED and name not in values]:
        raise InputError(*(Problem(f"--{name}", "", "this is required", f"Give --{name}=...") for name in lacking))
    return {name: value for name, value in values.items() if value != "None" or name in _REQUIRED}


def _save(values: dict[str, Any], root: str, cores: int | None) -> None:
    data_set = DataSet.named(values["flag"], values.get("size"))
    postfix = values.get("postfix", "gif" if data_set.is_3d else "png")
    picture_format(postfix, is_3d=data_set.is_3d)  # before any download
    if (wanted := _SWITCH.get(values.get("download", "false").lower())) is None:
        raise InputError(Problem("--download", "", f"{values['download']!r} is not True or False", "Give one of them."))
    if cores is not None and cores < 1:
        raise InputError(Problem("--cores", "", f"{cores} is too few", "Give 1 or more."))
    if wanted:
        download(data_set, root)
    archive, folder = Archive(data_set, root), Path(values["folder"]).expanduser()
    export_images(archive, archive.splits, folder, postfix, write_csv=True, cores=cores or available_cores())
    _note(*archive.departures())
    print(f"Saved {', '.join(archive.splits)} to {folder / data_set.stem}, with {data_set.stem}.csv beside it.")


def _note(*notes: object) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
