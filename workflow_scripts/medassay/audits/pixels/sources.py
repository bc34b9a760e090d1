"""Supplies the images to audit, from a folder of files or from the arrays of an npz."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from medassay.cohort.all_cases import ListedCase
from medassay.cohort.image_series import UnsupportedKinds
from medassay.cohort.images import ImageFinder, is_dicom_case, is_readable, read_identities, read_image
from medassay.cohort.join import repeated_rows
from medassay.cohort.partitions import lists_training
from medassay.errors import InputError, Problem
from medassay.formats.npz import Member
from medassay.formats.text import refuse_file
from medassay.phrases import count, quoted
from medassay.progress import counted

Block = NDArray[Any]  # images of one shape; the axes are the image, then two or three of space, then the channel

_MOST_IMAGES_HELD = 1000


@dataclass(frozen=True)
class Item:
    """One image to audit."""

    name: str
    case: str  # its key in the cohort, where it has one
    label: str  # empty where it is not known
    memberships: Sequence[Sequence[str]]  # its splits, each with its fold


class Identifiers(NamedTuple):
    """The distinct values in the headers of one case's DICOM images, in lower case. They must never reach a result."""

    patient_id: set[str]
    study_uid: set[str]
    series_uid: set[str]
    instance_uid: set[str]


@dataclass(frozen=True)
class Source:
    """The images to audit, which are read only as they are needed.

    Args:
        items: One for each image.
        blocks: `blocks(function, threads)` yields the function's result on each block of images, in the items' order.
        take: `take(positions)` yields each of these items' images, as a block of one.
        gap: The words for what could not be looked at. It is empty where everything could.
        public_names: Whether the items' names are no patient's ids, so that a report may show them.
        identifiers: It returns those of each item that is DICOM, by its position.
    """

    items: list[Item]
    blocks: Callable[[Callable[[Block], Any], int], Iterator[Any]]
    take: Callable[[Sequence[int]], Iterator[Block]]
    gap: str = ""
    public_names: bool = False
    identifiers: Callable[[], dict[int, Identifiers]] | None = None


def from_arrays(members: Mapping[str, Member], items: list[Item], *, is_3d: bool, gap: str) -> Source:
    """Returns the source for the arrays of an npz.

    Args:
        members: The arrays, each with one image per row.
        items: One for each row, one member after another.
        is_3d: Whether an array with four axes holds volumes, and not colour images.
        gap: The words for what could not be looked at.
    """

    def with_channels(block: Block) -> Block:
        has_channels = block.ndim == 4 and not is_3d
        return block if has_channels else block[..., None]

    def blocks(function: Callable[[Block], Any], _threads: int) -> Iterator[Any]:
        for member in members.values():
            for _, block in member.blocks():
                yield function(with_channels(block))

    def take(wanted: Sequence[int]) -> Iterator[Block]:
        for start in range(0, len(wanted), _MOST_IMAGES_HELD):
            yield from take_together(wanted[start : start + _MOST_IMAGES_HELD])

    def take_together(wanted: Sequence[int]) -> list[Block]:
        images: dict[int, Block] = {}
        start = 0
        for member in members.values():
            positions = sorted({position for position in wanted if start <= position < start + len(member)})
            block = with_channels(member.take([position - start for position in positions]))
            images.update(zip(positions, block, strict=True))
            start += len(member)
        return [images[position][None] for position in wanted]

    return Source(items, blocks, take, gap, public_names=True)


def from_folder(folder: str, cases: Mapping[str, ListedCase]) -> Source:
    """Returns the source for a folder of files or DICOM series that are named for the cases, given by their keys."""
    root = Path(folder)
    if not root.is_dir():
        remedy = "Correct `images`. A relative path starts at the config's folder."
        raise refuse_file(folder, "there is no such folder", remedy, code="MISSING_FILE")
    files = _find_files(root, cases)
    _require_usable(files, folder)

    def blocks(function: Callable[[Block], Any], threads: int) -> Iterator[Any]:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(lambda path: function(read_image(path)[None]), files.paths)

    def take(wanted: Sequence[int]) -> Iterator[Block]:
        return (read_image(files.paths[position])[None] for position in wanted)

    def identifiers() -> dict[int, Identifiers]:
        paths = counted("reading the headers of images", files.paths)
        return {position: _identifiers_of(path) for position, path in enumerate(paths) if is_dicom_case(path)}

    return Source(files.items, blocks, take, _describe_gaps(files, root, cases), identifiers=identifiers)


def _identifiers_of(path: Path) -> Identifiers:
    identities = read_identities(path)
    return Identifiers(*({getattr(own, name).casefold() for own in identities} for name in Identifiers._fields))


@dataclass
class _CaseFiles:
    """How the cases pair with a folder's files."""

    items: list[Item] = field(default_factory=list)  # the cases that have one readable file
    paths: list[Path] = field(default_factory=list)  # those files, or folders of DICOM
    ambiguous_cases: list[str] = field(default_factory=list)  # those that have several files, or share one
    unreadable_suffixes: list[str] = field(default_factory=list)  # one for each case whose format is not read
    n_without_image: int = 0  # the cases whose DICOM files are all of other kinds, such as SEG
    n_absent: int = 0


def _find_files(root: Path, cases: Mapping[str, ListedCase]) -> _CaseFiles:
    finder = ImageFinder(root, [case.spelling for case in cases.values()])
    files, unsupported = _CaseFiles(), UnsupportedKinds()
    for key, case in sorted(cases.items()):
        candidates = finder.of(case.spelling)
        readable = [path for path in candidates if is_readable(path)]
        if len(readable) > 1:
            files.ambiguous_cases.append(case.spelling)
        elif readable and readable[0] in unsupported:
            files.unreadable_suffixes.append("DICOM clips or compression")
        elif readable:
            files.items.append(Item(case.spelling, key, case.label, case.places))
            files.paths.append(readable[0])
        elif any(map(is_dicom_case, candidates)):
            files.n_without_image += 1
        elif candidates:
            files.unreadable_suffixes.append(candidates[0].suffix.lower())
        else:
            files.n_absent += 1
    for rows in repeated_rows(files.paths):
        files.ambiguous_cases += [files.items[row].name for row in rows]
    return files


def _require_usable(files: _CaseFiles, folder: str) -> None:
    if files.ambiguous_cases:
        cause = f"for {count(len(files.ambiguous_cases), 'case')}, the ids and the files cannot be matched one to one"
        remedy = "Keep one file, or one folder of DICOM, per case, or include the folder names in the case ids."
        raise InputError(Problem(folder, "", cause, remedy, quoted(files.ambiguous_cases), code="AMBIGUOUS_FILE"))
    if not files.items and not files.unreadable_suffixes and not files.n_without_image:
        remedy = "Name each file after its case id, with any extension. Put a DICOM series in a folder of that name."
        raise refuse_file(folder, "no file is named for a case", remedy, code="MISSING_FILE")


def _describe_gaps(files: _CaseFiles, root: Path, cases: Mapping[str, ListedCase]) -> str:
    gaps = []
    if files.n_absent:
        gaps.append(f"{count(files.n_absent, 'case has', 'cases have')} no file in {root.name!r}")
    if files.n_without_image:
        gaps.append(f"{count(files.n_without_image, 'case has', 'cases have')} DICOM files but no image among them")
    if suffixes := files.unreadable_suffixes:
        gaps.append(f"{count(len(suffixes), 'file is', 'files are')} in an unsupported format ({quoted(suffixes)})")
    if not lists_training(split for case in cases.values() for split, _ in case.places):
        gaps.append("no training cases were supplied")
    return " and ".join(gaps)
