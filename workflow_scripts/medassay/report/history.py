"""What the ledger shows: the trend across releases, how often the test set was used, and what changed after a look."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from medassay.phrases import count, sentences
from medassay.report.blocks import Block, Bullets, Cell, Figure, Figures, Folded, Section, Table, Text
from medassay.report.forest import forest
from medassay.report.results import Results
from medassay.report.tables import with_interval
from medassay.stats.estimates import Estimate
from medassay.stats.labels import split_name

Entry = Mapping[str, Any]

# A change to any other setting may move the bar that a model is held to, so the first screen shows it.
_PROSE_KEYS = ("design.comparator", "design.monitoring", "design.intended_use", "design.study", "waivers")
_SHOWN_ELSEWHERE = ("monitoring",)  # its own verdicts say when its baseline or its limits change
_WHY_USES_MATTER = (
    "The more often a test set is used to choose between models, the more it overestimates the performance of the "
    "chosen model."
)
_MOST_DRAWN, _MOST_LISTED, _MOST_NOTES = 40, 200, 3


class _Change(NamedTuple):
    words: str
    moves_the_bar: bool = True


def first_screen_notes(results: Results) -> list[str]:
    """Returns the latest changes that move the bar, and a warning if the ledger is damaged."""
    notes = [
        f"After results had first been seen, {change.words}" for change in _changes(results) if change.moves_the_bar
    ]
    if len(notes) > _MOST_NOTES:
        n_earlier = len(notes) - _MOST_NOTES
        notes = [
            *notes[-_MOST_NOTES:],
            f"The section “Earlier evaluations” lists {count(n_earlier, 'earlier change')}.",
        ]
    if results.n_broken_lines:
        lines = count(results.n_broken_lines, "line")
        notes.append(f"The log of earlier evaluations was edited or damaged at {lines}, so it may be incomplete.")
    return notes


def section(results: Results) -> Section:
    if not results.evaluations:
        return Section("Earlier evaluations", [])
    current = results.evaluations[0]
    uses = [_uses(split, current, results.ledger) for split in current["splits_sha256"]]
    blocks: list[Block] = [Text(sentences(*uses, _WHY_USES_MATTER)), *_trend(results, current)]
    if changes := [change.words[0].upper() + change.words[1:] for change in _changes(results)]:
        blocks.append(Bullets(changes[-_MOST_LISTED:]))
    return Section(
        "Earlier evaluations", [*blocks, Folded("Log of all evaluations (the ledger)", [_ledger_table(results)])]
    )


def _trend(results: Results, current: Entry) -> list[Block]:
    comparable = [entry for entry in results.ledger if _basis_of_headline(entry) == _basis_of_headline(current)]
    latest = list({entry["model"]: entry for entry in (*comparable, *results.evaluations)}.values())[-_MOST_DRAWN:]
    if len(latest) < (2 if results.release else 3):
        return []
    names = [f"{entry['model']} ({entry['time'][:10]})" for entry in latest]
    metric = results.definition(current["headline"]["metric"])
    drawing = forest(names, {metric.label: {"": [_headline(results, entry) for entry in latest]}})
    caption = f"{metric.label} of each model on this test set, with its {results.ci}, in order of first evaluation."
    return [Figures(caption, [Figure("Trend across releases", drawing, wide=True)])]


def _ledger_table(results: Results) -> Table:
    rows = []
    for entry in reversed(results.ledger[-_MOST_LISTED:]):
        headline = _headline(results, entry)
        texts = [
            entry["time"][:16].replace("T", " "),
            entry["model"],
            entry.get("verdict") or "",
            entry["predictions_sha256"][:10],
            f"{headline.definition.label} {with_interval(headline)}",
        ]
        rows.append([Cell(text) for text in texts])
    header = ["Time (UTC)", "Model", "Release verdict", "Checksum of predictions", "Headline metric"]
    return Table("The evaluations recorded for this assessment, newest first.", header, rows, n_labels=5)


def _uses(split: str, current: Entry, ledger: Sequence[Entry]) -> str:
    """They are counted by split, so that evaluating a further one beside it does not start the count again."""
    cases = current["splits_sha256"][split]
    uses = [
        entry
        for entry in ledger
        if entry["test_set_sha256"] in (cases, current["test_set_sha256"])
        or cases in entry.get("splits_sha256", {}).values()
    ]
    n_models = len({(entry["predictions_sha256"], str(entry["plan"].get("model", {}).get("where"))) for entry in uses})
    name = "This test set" if len(current["splits_sha256"]) == 1 else f"The {split_name(split)}"
    return (
        f"{name} has been used for {count(len(uses), 'evaluation')} of {count(n_models, 'set')} of predictions since "
        f"{uses[0]['time'][:10]}."
    )


def _basis_of_headline(entry: Entry) -> tuple[object, ...]:
    headline = entry["headline"]
    return entry["test_set_sha256"], entry["labels_sha256"], headline.get("target"), headline.get("metric")


def _headline(results: Results, entry: Entry) -> Estimate:
    """The ledger holds only a headline's metric and its three numbers."""
    headline = entry["headline"]
    return Estimate(
        cohort="",
        subgroup="",
        target="",
        definition=results.definition(str(headline.get("metric"))),
        estimate=headline.get("estimate"),
        ci_low=headline.get("ci_low"),
        ci_high=headline.get("ci_high"),
        unit="",
        n_patients=0,
        n_cases=0,
        n_events=None,
    )


def _changes(results: Results) -> list[_Change]:
    """An evaluation that goes back to an earlier one adds no entry, but is a change too."""
    if not results.evaluations:
        return []
    steps = [(entry, f"on {entry['time'][:10]}") for entry in results.ledger]
    steps += [(entry, "in this run") for entry in results.evaluations]
    changes: list[_Change] = []
    for (old, _), (new, when) in pairwise(steps):
        changes += _changes_to_the_study(old, new, when)
    for model in dict.fromkeys(entry["model"] for entry, _ in steps):
        steps_of_model = [(entry, when) for entry, when in steps if entry["model"] == model]
        for (old, _), (new, when) in pairwise(steps_of_model):
            changes += _changes_to_a_model(old, new, when)
    return list(dict.fromkeys(changes))


def _changes_to_the_study(old: Entry, new: Entry, when: str) -> Iterator[_Change]:
    # New cases and labels are what a monitored study runs for.
    has_grown = "monitoring" in old["plan"] and "monitoring" in new["plan"] and new["n_cases"] > old["n_cases"]
    if not has_grown and not _only_adds_or_drops_splits(old, new):  # that is named below, as a change of `evaluate_on`
        if old["test_set_sha256"] != new["test_set_sha256"]:
            yield _Change(f"the test set changed {when}, from {old['n_cases']:,} to {count(new['n_cases'], 'case')}.")
        elif old["labels_sha256"] != new["labels_sha256"]:
            yield _Change(f"the reference standard of the test set changed {when}.")
    for key, (before, after) in _changed_settings(old, new).items():
        block, _, name = key.partition(".")
        if block == "data":
            if before is not None and after is not None and not has_grown:
                yield _Change(f"the {name} changed {when}.")
        elif block != "model":
            moves_the_bar = not key.startswith(_PROSE_KEYS) and block not in _SHOWN_ELSEWHERE
            yield _Change(f"the setting `{key}` changed {_from_to(before, after)} {when}.", moves_the_bar)


def _changes_to_a_model(old: Entry, new: Entry, when: str) -> Iterator[_Change]:
    model = new["model"]
    if old["predictions_sha256"] != new["predictions_sha256"]:
        was_held_back = old.get("verdict") in ("keep", "inconclusive")
        yield _Change(f"the predictions of {model} were replaced {when}.", was_held_back)
    if old.get("baseline") and new.get("baseline") not in (None, old["baseline"]):
        yield _Change(f"the baseline of {model} changed from {old['baseline']} to {new['baseline']} {when}.")
    for key, (before, after) in _changed_settings(old, new).items():
        if key.startswith("model."):
            yield _Change(f"the setting `{key}` of {model} changed {_from_to(before, after)} {when}.")


def _changed_settings(old: Entry, new: Entry) -> dict[str, tuple[object, object]]:
    """Returns both values of each key that differs between two plans. None stands for an absent key."""
    before, after = dict(_leaves(old["plan"], "")), dict(_leaves(new["plan"], ""))
    return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def _from_to(before: object, after: object) -> str:
    return f"from {'not set' if before is None else before} to {'not set' if after is None else after}"


def _only_adds_or_drops_splits(old: Entry, new: Entry) -> bool:
    before, after = (set(entry.get("splits_sha256", {"": entry["test_set_sha256"]}).values()) for entry in (old, new))
    return before < after or after < before


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yields each plain value of a nested plan, after its dotted path."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}".lstrip("."))
    else:
        yield path, value
