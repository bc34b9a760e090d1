"""`medassay pool`: combines the results of several sites, without any patient's data."""

import hashlib
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from medassay import __version__
from medassay.analyses.sites.combine import combine
from medassay.analyses.sites.page import pooled_page
from medassay.analyses.sites.pooling import COLUMNS, pool_all
from medassay.analyses.sites.published import read_published
from medassay.analyses.sites.summary import Contribution
from medassay.errors import Exit, Problems
from medassay.formats.text import refuse_file
from medassay.formats.write import csv_text, read_json, refusing_unwritable, replacing, write_json
from medassay.phrases import sentences
from medassay.pipeline import layout
from medassay.pipeline.hashes import file_hash
from medassay.pipeline.ownership import has_our_signature
from medassay.pipeline.site_results import read_site
from medassay.report.blocks import Page
from medassay.report.render import render_html, render_markdown

_RECORD = "pooled.json"  # it lists what was written, so that nothing else is ever replaced
_ANOTHER_FOLDER = "Give --out a new or an empty folder."


def run(options: Namespace) -> Exit:
    """Pools the inputs, writes `sites.csv` and the report, and prints the report's first screen."""
    named_paths = [_name_and_path(argument) for argument in options.inputs]
    paths, out = [path for _, path in named_paths], options.out.expanduser()
    _check_folder(out, paths)
    contributions = _read_inputs(named_paths, options.model)
    evidence, warnings = combine(contributions)
    pooled = pool_all(evidence)
    page = pooled_page(contributions, evidence, pooled, warnings)

    files = {"sites.csv": csv_text(COLUMNS, [result.cells() for result in pooled]).encode(), **_report_files(page)}
    with refusing_unwritable(out, _ANOTHER_FOLDER):
        _write(out, files, contributions, paths)
    for answer in page.answers:
        print(answer.question)
        for line in (*answer.lines, *answer.folded_lines):
            print(f"  {sentences(line.text, line.detail)}")
    print(f"The report is {out / 'report.html'}, and the numbers are in {out / 'sites.csv'}.")
    return Exit.PASSED


def _name_and_path(argument: str) -> tuple[str, Path]:
    """`NAME=PATH` names a site, unless a file has that very name."""
    name, equals, path = argument.partition("=")
    if not equals or not path or Path(argument).exists():
        return "", Path(argument).expanduser()
    return name.strip(), Path(path).expanduser()


def _read_inputs(named_paths: Sequence[tuple[str, Path]], model: str | None) -> list[Contribution]:
    problems, contributions = Problems(), []
    paths = [path.resolve() for _, path in named_paths]
    for position, (name, path) in enumerate(named_paths):
        with problems.gathering():
            if paths[position] in paths[:position]:
                raise refuse_file(path, "this input is given twice", "Give it once.", code="DUPLICATE_SITE")
            is_from_a_run = path.is_dir() or path.suffix.lower() == ".json"
            contribution = read_site(path, model) if is_from_a_run else read_published(str(path))
            contributions.append(_with_site_name(contribution, name, _distinct_part(paths[position], paths)))
    problems.raise_any()
    return contributions


def _with_site_name(contribution: Contribution, given: str, from_path: str) -> Contribution:
    sites = contribution.evidence.sites
    if given and len(sites) != 1:
        cause = f"it holds {len(sites)} sites, so they cannot all be named {given!r}"
        raise refuse_file(contribution.source, cause, "Give its path without a name.", code="INVALID_SETTING")
    named = [replace(site, name=given or site.name or from_path) for site in sites]
    return replace(contribution, evidence=replace(contribution.evidence, sites=named))


def _distinct_part(path: Path, all_paths: Sequence[Path]) -> str:
    """Returns the last part of a path that no other input has, such as `leeds` of `leeds/results`."""
    taken = {part for other in all_paths if other != path for part in other.parts}
    usual = {"results", Path(layout.SITE_SUMMARY).name}
    own = [part for part in path.parts[1:] if part not in taken | usual]
    return own[-1].removesuffix(".json") if own else str(Path(*path.parts[-2:]))


def _check_folder(out: Path, inputs: Sequence[Path]) -> None:
    folder = out.resolve()
    if folder.exists() and not folder.is_dir():
        raise refuse_file(out, "this is a file, and --out takes a folder", _ANOTHER_FOLDER, code="WOULD_OVERWRITE")
    for enclosing in (folder, *folder.parents):
        marks = (enclosing / layout.STATUS, enclosing / Path(layout.PROVENANCE).name)
        is_an_input = any(enclosing == path.resolve() for path in inputs)
        if is_an_input or (enclosing / layout.STATE).is_dir() or any(map(has_our_signature, marks)):
            cause = f"this would write into {enclosing}, which is an input or holds the results of a run"
            raise refuse_file(out, cause, "Give --out a folder outside it.", code="WOULD_OVERWRITE")


def _report_files(page: Page) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    svgs, links = {}, {}
    for figure, stem in page.figure_names().items():
        svgs[figure], png = figure.drawing.render()
        links[figure] = f"figures/{stem}.png"
        files |= {f"figures/{stem}.svg": svgs[figure].encode(), links[figure]: png}
    pages = {"report.html": render_html(page, svgs), "results.md": render_markdown(page, links)}
    return files | {name: text.encode(errors="backslashreplace") for name, text in pages.items()}


def _write(out: Path, files: Mapping[str, bytes], pooled: Sequence[Contribution], inputs: Sequence[Path]) -> None:
    """Replaces only the files of an earlier pooling, and only those that nobody has edited since."""
    earlier = _earlier_files(out)
    input_files = {path.resolve() for path in inputs}
    replaceable = {name for name in earlier if (out / name).resolve() not in input_files}
    for name in (*files, _RECORD):
        if (out / name).exists() and name not in replaceable:
            cause = "this would be replaced, but it is an input, was edited, or is not from an earlier pooling"
            raise refuse_file(out / name, cause, _ANOTHER_FOLDER, code="WOULD_OVERWRITE")
    for name in replaceable - {_RECORD}:
        (out / name).unlink()
    # The record comes first, so that a pooling which is interrupted can be run again.
    record = {
        "version": __version__,
        "sites": [site.name for each in pooled for site in each.evidence.sites],
        "pooled_files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    write_json(out / _RECORD, record)
    for name, content in files.items():
        with replacing(out / name) as scratch:
            scratch.write_bytes(content)


def _earlier_files(out: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        recorded = read_json(out / _RECORD)["pooled_files"]
        inside = [name for name in recorded if (out / name).resolve().is_relative_to(out.resolve())]
        return [_RECORD, *(name for name in inside if file_hash(out / name) == recorded[name])]
    return []
