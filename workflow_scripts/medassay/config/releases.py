"""The models that a `releases` pattern finds."""

import glob
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from medassay.cohort.factors import natural_order
from medassay.config.names import FOLDER_NAME
from medassay.config.paths import absolute
from medassay.formats.folders import RESULTS_MARK
from medassay.formats.sheets import file_of
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.options.types import MODEL
from medassay.phrases import count, quoted
from medassay.settings import FOLD, Model, paths_in

_PRERELEASE = re.compile(r"(?<=\d)[-_.]?(dev|alpha|beta|pre|rc)[-_.]?\d*$", re.IGNORECASE)


@dataclass(frozen=True)
class Releases:
    models: list[Model] = field(default_factory=list)  # the oldest name first
    unread: dict[str, str] = field(default_factory=dict)  # what looks like a release, with why it is left out


def find_releases(pattern: Model) -> Releases:
    """`pattern` is a model with `{model}` in its paths."""
    names, folders = set[str](), set[str]()
    for path in map(file_of, paths_in(pattern.predictions)):
        names |= _names_matching(path)
        before, _, after = path.partition(MODEL)
        if "/" in after:
            folders |= _names_matching(f"{before}{MODEL}{after.partition('/')[0]}/")
    unusable = {name for name in names if not FOLDER_NAME.fullmatch(name)}
    unread = dict.fromkeys(sorted(folders - names), "lacks its predictions file")
    unread |= dict.fromkeys(sorted(unusable), "has a name that cannot be used for a model")
    keys = {**asdict(pattern), "is_release": True}
    return Releases([Model(**_filled(keys, name)) for name in sorted(names - unusable, key=_age)], unread)


def describe_unread(unread: Mapping[str, str]) -> list[Note]:
    return [
        Note(
            "RELEASE_NOT_READ",
            "{entries} could not be assessed, because {subject} {reason}: {names}.",
            entries=count(len(names), "release"),
            subject="it" if len(names) == 1 else "each",
            reason=reason,
            names=quoted(names),
        )
        for reason, names in grouped((reason, name) for name, reason in unread.items()).items()
    ]


def _age(name: str) -> tuple[object, ...]:
    """`v2.0-rc1` comes before `v2.0`."""
    final = _PRERELEASE.sub("", name)
    return natural_order(final), final == name, natural_order(name)


def _names_matching(pattern: str) -> set[str]:
    """What `{model}` stands for in each path that exists. Where it occurs twice, it is the same name."""
    first, *rest = pattern.split(MODEL)
    if not rest:
        return set()
    text = re.escape(first) + "([^/]+)" + r"(?:\1)".join(map(re.escape, rest))
    expression = re.compile(text.replace(re.escape(FOLD), "[^/]+?"))
    names = set()
    for path in glob.glob("*".join(map(glob.escape, pattern.split(MODEL))).replace(FOLD, "*")):  # noqa: PTH207
        match = expression.fullmatch(path)
        is_excels_lock = Path(path).name.startswith("~$")
        if match and not is_excels_lock and not _holds_results(Path(first + match[1] + rest[0].partition("/")[0])):
            names.add(match[1])
    return names


def _holds_results(folder: Path) -> bool:
    """The results folder, or an assessment's within it, may stand among the releases' folders."""
    if (folder / ".snakemake" / "medassay").exists() or (folder / ".snakemake" / "cache" / "snakemake").exists():
        return True  # a run is only starting there, or was only looked at
    return (folder / RESULTS_MARK).exists() or (folder.parent / RESULTS_MARK / "assessments" / folder.name).exists()


def _filled(value: Any, name: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _filled(item, name) for key, item in value.items()}
    if not isinstance(value, str) or MODEL not in value:
        return value
    filled = value.replace(MODEL, name)
    # A release's folder may be a link, which is followed as for any other path.
    return str(absolute(Path(filled))) if filled.startswith("/") else filled
