"""A folder with a table a case names its files for the cases, so a report without `show_ids` leaves those names out."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from medassay.errors import Problem
from medassay.io.case_files import grouped
from medassay.phrases import count
from medassay.report.results import Results

_MOST_SPLITS = 3  # a folder with no more files has one for each split


def without_case_files(results: Results) -> Results:
    if results.show_ids or results.settings.medmnist:
        return results
    provenance = results.provenance
    by_folder = grouped((str(Path(own["path"]).parent), own["path"]) for own in provenance["inputs"])
    folders = {name: by_folder[name] for name in provenance["folders"] if len(by_folder.get(name, ())) > _MOST_SPLITS}
    folder_of = {path: folder for folder, paths in folders.items() for path in paths}
    stand_ins = {Path(path).name: f"a file in {Path(folder).name}" for path, folder in folder_of.items()}

    def remarks(texts: list[str]) -> list[str]:
        parts = (text.partition(": ") for text in texts)
        tally = Counter(stand_ins.get(name, name) + colon + rest for name, colon, rest in parts)
        return [text + f" ({count(times, 'time')})" * (times > 1) for text, times in tally.items()]

    def problem(own: Problem) -> Problem:
        is_named = any(entry["path"] == own.file for entry in provenance["inputs"])
        trees = (tree for tree in provenance["trees"] if Path(tree) in Path(own.file).parents and not is_named)
        if not (folder := folder_of.get(own.file) or next(trees, "")):
            return own
        return replace(own, file=folder, ids=f"in {own.file}" + f": {own.ids}" * bool(own.ids))

    inputs = [own for own in provenance["inputs"] if own["path"] not in folder_of]
    inputs += [
        {"path": name, "sha256": f"{count(len(own), 'file')}; see provenance.json"} for name, own in folders.items()
    ]
    models = [
        replace(
            own, notes=remarks(own.notes), warnings=remarks(own.warnings), problems=list(map(problem, own.problems))
        )
        for own in results.models
    ]
    return replace(results, models=models, provenance={**provenance, "inputs": inputs})
