"""Who is in each split, the training split too: their sites, dates, labels and subgroups."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any

from medassay.cohort.cases import Cases
from medassay.cohort.columns import find_role, how_to_name, usual_names
from medassay.cohort.factors import Factor, identifying, read_factor
from medassay.cohort.partitions import EXCLUDED, split_order
from medassay.errors import InputError
from medassay.formats.dates import read_dates
from medassay.formats.identifiers import is_distinctive
from medassay.formats.tables import name_key
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.settings import Assessment, Need

_MOST_LABELS = 30
_NO_SITE = ("unknown", "notrecorded", "notknown", "notavailable", "unspecified", "missing", "none", "other")


def profile_splits(
    cases: Cases, rows_by_split: Mapping[str, Collection[int]], labels: Sequence[str], settings: Assessment
) -> tuple[dict[str, dict[str, Any]], list[Note]]:
    """Returns each split's facts as plain JSON, and the warnings.

    Args:
        rows_by_split: Each split's rows of the cases table.
        labels: Each row's label in words, with commas between the findings of a multilabel case.
    """
    dates, warnings = _read_dates(cases, settings)
    _refuse_two_site_columns(cases, settings)
    sites = _sites_by_split(cases)
    rows_by_split = {**dict.fromkeys(sites, ()), **rows_by_split}  # a `splits` file may list patients without a case
    level_counts = _count_levels(cases, rows_by_split, settings) if settings.subgroups else {}

    profile = {}
    for split in sorted(set(rows_by_split) - {EXCLUDED}, key=split_order):
        rows = rows_by_split[split]
        counts = {}
        if label_counts := _count_labels((labels[row] for row in rows), cases):
            counts["label"] = label_counts
        for name, by_split in level_counts.items():
            counts[name] = by_split[split]
        known_dates = [dates[row] for row in rows if row in dates]
        profile[split] = {
            "sites": sorted(sites.get(split, ())),
            "dates": [min(known_dates).isoformat(), max(known_dates).isoformat()] if known_dates else [],
            "n_undated": len(rows) - len(known_dates),
            "counts": counts,
        }
    return profile, warnings


def _sites_by_split(cases: Cases) -> dict[str, set[str]]:
    """A split's sites include "" where some of its cases have none."""
    sites = defaultdict(set)
    for placement in cases.all_cases.placements:
        sites[placement.split].add(site_key(placement.patient.site))
    return sites


@cache
def site_key(site: str) -> str:
    """`St. Mary's` and `St Marys` are one site, and `unknown` is none."""
    return "" if name_key(site) in _NO_SITE else name_key(site)


def _count_levels(
    cases: Cases, rows_by_split: Mapping[str, Collection[int]], settings: Assessment
) -> dict[str, dict[str, dict[str, int]]]:
    """Returns the number of cases by subgroup factor, then by split, and then by level."""
    all_rows = sorted(set().union(*rows_by_split.values()))
    position_of_row = {row: position for position, row in enumerate(all_rows)}
    counts: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
    for name, factor in _factors_fit_to_show(cases, all_rows, settings).items():
        for split, rows in rows_by_split.items():
            n_by_code = Counter(factor.codes[position_of_row[row]] for row in rows)
            counts[name][split] = {level: n_by_code[code] for code, level in enumerate(factor.levels)}
    return counts


def _factors_fit_to_show(cases: Cases, rows: list[int], settings: Assessment) -> dict[str, Factor]:
    """Returns the config's subgroups over these rows, without those whose levels could identify a patient."""
    factors = {}
    patients = [cases.patients[row].key for row in rows] if settings.subgroups else []
    for name, setting in settings.subgroups.items():
        try:
            factor = read_factor(cases.table, rows, name, setting)
        except InputError:
            continue  # a row that is not scored may hold anything
        if "bins" in setting or not identifying(factor, setting["column"], patients, cases.all_ids).is_identifying:
            factors[name] = factor
    return factors


def _count_labels(label_texts: Iterable[str], cases: Cases) -> dict[str, int]:
    """Returns the number of cases with each of the commonest labels, in the order of the alphabet."""
    n_cases: Counter[str] = Counter()
    for text, number in Counter(label_texts).items():
        for label in text.split(", "):
            if label and not _is_an_id(label, cases):
                n_cases[label] += number
    commonest = sorted(n_cases, key=lambda label: (-n_cases[label], label))[:_MOST_LABELS]
    return {label: n_cases[label] for label in sorted(commonest)}


def _is_an_id(label: str, cases: Cases) -> bool:
    """An id can slip into the label of a row that is not scored, and so is never checked."""
    return is_distinctive(label) and any(label.replace(" ", gap) in cases.all_ids for gap in " _-")


def _refuse_two_site_columns(cases: Cases, settings: Assessment) -> None:
    """Refuses them only where a verdict rests on the site. A `site` beside a `hospital` may well be a body site."""
    if Need.SITES not in settings.needs or "site" in settings.columns:
        return
    columns = [column for name in usual_names("site") if (column := cases.table.find(name))]
    # Columns that divide the cases alike, such as a site's name and its number, are one.
    n_combinations = len(set(zip(*(column.cells for column in columns), strict=True)))
    if any(len(set(column.cells)) != n_combinations for column in columns):
        cause = f"{quoted(column.name for column in columns)} could each be the site"
        raise cases.table.refuse(cause, how_to_name("site"), code="AMBIGUOUS_COLUMN")


def _read_dates(cases: Cases, settings: Assessment) -> tuple[dict[int, date], list[Note]]:
    """Returns the date of each row that has one. A column that nobody asked for is no reason to refuse a table."""
    try:
        column = find_role(cases.table, "date", settings.columns)
        dates = read_dates(cases.table, column, settings.date_format) if column else []
    except InputError as error:
        is_temporal = settings.split_source == "temporal" or Need.DATES in settings.needs
        if is_temporal or "date" in settings.columns or settings.date_format:
            raise
        problem = error.problems[0]
        template = "The dates of the cases were not checked, because {cause}. {remedy}"
        return {}, [Note("DATES_NOT_CHECKED", template, cause=problem.cause, remedy=problem.remedy)]
    return {row: day for row, day in enumerate(dates) if day}, []
