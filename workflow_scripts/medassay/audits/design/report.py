"""The report's section on the validation design: decisions, the flow of cases, the cohort, its size and confounders."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from medassay.audits.design.options import DesignOptions
from medassay.audits.design.report_evidence import SHORTCUT_HEADINGS, UNIT_HEADINGS, evidence_blocks
from medassay.audits.design.report_guidelines import guideline_section
from medassay.audits.design.wording import CLAIM_NAMES, VALIDATION_NAMES
from medassay.audits.manifests.fields import fold
from medassay.cohort.cohort import Cohort
from medassay.cohort.partitions import EXCLUDED, is_fold
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences, series
from medassay.report.blocks import Block, Cell, Folded, Section, Table
from medassay.report.parts import ReportPart
from medassay.report.results import Results
from medassay.report.tables import NOT_STATED, count_cell, folded_if_long
from medassay.stats.labels import split_name

_DECISIONS = {  # by their keys in the config, each with its name and the verdicts that speak of it
    "intended_use": ("Intended use", ()),
    "headline_metric": ("Primary metric", ()),
    "tier": ("Type of validation", ("TIER_CONTRADICTED", "TEMPORAL_MIXING")),
    "claim": ("The model is claimed to be", ("CLAIM_OUTRUNS_TIER", "CLAIM_OUTRUNS_SITES")),
    "comparator": ("Comparator", ()),
    "test_set_used_for": ("Use of the test set", ("TUNED_ON_TEST",)),
    "preprocessing_fit_on": ("Data on which preprocessing was fitted", ("PREPROCESSING_FIT_ON_TEST",)),
    "monitoring": ("Monitoring after deployment", ("NO_MONITORING_PLAN",)),
}
_VALUE_NAMES = {"tier": VALIDATION_NAMES, "claim": CLAIM_NAMES}


class DesignReport(ReportPart):
    check_names: ClassVar[Mapping[str, str]] = {
        "TUNED_ON_TEST": "whether the test set was used during development",
        "TIER_CONTRADICTED": "whether the sites and dates support the stated type of validation",
        "TEMPORAL_MIXING": "whether the training and test periods overlap",
        "FEW_EVENTS": "whether there are enough positive and negative patients",
        "PREPROCESSING_FIT_ON_TEST": "whether preprocessing was fitted on test data",
        "CLAIM_OUTRUNS_TIER": "whether the study design supports what is claimed for the model",
        "SHORTCUT_SUSPECTED": "whether the model relies on a shortcut such as the site or scanner",
    }

    def placed_metrics(self, results: Results) -> Collection[str]:
        factors = results.cohort.factors if results.cohort else {}
        of_shortcuts = [f"{metric}@{factor}" for metric in SHORTCUT_HEADINGS for factor in factors]
        by_unit = [f"{results.headline_metric}@{unit}" for unit in UNIT_HEADINGS]
        return (*SHORTCUT_HEADINGS, *of_shortcuts, *by_unit)

    def study_sections(self, results: Results) -> list[Section]:
        cohort = results.cohort
        if not cohort:
            return []
        blocks = [_flow(results, cohort), *_characteristics(cohort), *_decisions(results, cohort)]
        if results.measured and "sizes" in results.design_gate.facts:
            blocks += evidence_blocks(results)
        return [Section("Study design", blocks, topic="design")]

    def closing_sections(self, results: Results, earlier: Sequence[Section]) -> list[Section]:
        return [guideline_section(results, earlier)]


def _decisions(results: Results, cohort: Cohort) -> list[Block]:
    """Returns the declared design, folded unless the data speak against it."""
    declared, gate = DesignOptions.of(results.settings).design.stated(), results.design_gate
    facts, rows, has_findings = _facts_on_decisions(results, cohort), [], False
    for key, (name, codes) in _DECISIONS.items():
        evidence = [claim.finding for claim in gate.claims if claim.verdict in codes]
        has_findings = has_findings or bool(evidence)
        evidence.append(facts.get(key, ""))
        if declared.get(key):
            evidence += [f"Not checked: {gate.not_checked[code]}" for code in codes if code in gate.not_checked]
        rows.append([Cell(name), _declared_cell(key, declared.get(key)), Cell(sentences(*evidence))])
    caption = "The study design as the authors declared it, and what the data show about each item."
    table = Table(caption, ["Item", "Declared", "What the data show"], rows, n_labels=3)
    if has_findings:
        return [table]
    n_stated = sum(bool(declared.get(key)) for key in _DECISIONS)
    return [Folded(f"Declared study design ({n_stated} of {len(_DECISIONS)} items stated)", [table])]


def _facts_on_decisions(results: Results, cohort: Cohort) -> dict[str, str]:
    """Returns what the data shows of some decisions, whether or not a verdict speaks of them."""
    facts = {"test_set_used_for": "No threshold was tuned in this run."}
    if cohort.tune_on:
        facts["test_set_used_for"] = f"In this run, thresholds were chosen on the {split_name(cohort.tune_on)}."
    if cohort.folds and cohort.folds.tunes_on_held_out:
        facts["test_set_used_for"] = "In this run, the thresholds of each fold were chosen on the other folds."
    if results.lead and results.measured:
        lead = results.measured[0].find(results.first_split, *results.lead)
        facts["headline_metric"] = f"The main result is {lead.definition.label}, per {lead.unit}." if lead else ""
    n_sites = {split: len(list(filter(None, summary["sites"]))) for split, summary in cohort.profile.items()}
    if sites := [f"{count(n, 'site')} in the {split_name(split)}" for split, n in n_sites.items() if n]:
        facts["tier"] = f"The cases come from {series(sites)}."
    for part in results.parts:
        facts |= part.design_evidence(results)
    return facts


def _declared_cell(key: str, declared: str | list[str] | dict[str, str] | None) -> Cell:
    if not declared:
        return NOT_STATED
    if isinstance(declared, dict):
        declared = "; ".join(f"{name}: {value}" for name, value in declared.items())
    elif isinstance(declared, list):
        declared = listing(map(fold, declared))
    return Cell(_VALUE_NAMES.get(key, {}).get(declared, declared.replace("_", " ")))


def _flow(results: Results, cohort: Cohort) -> Table:
    steps: list[tuple[str, int, int | None]] = [("Rows in the table of cases", cohort.n_table_rows, None)]
    for split, sizes in cohort.partitions.items():
        n_patients = sizes["patients"] if cohort.patient_level else None
        step = "Excluded" if split == EXCLUDED else f"{_heading(split)}: {_use_of_split(cohort, split)}"
        steps.append((step, sizes["cases"], n_patients or None))
        if n_unannotated := sizes.get("unannotated"):
            step = f"{_heading(split)}: excluded because the reference standard was missing or uncertain"
            steps.append((step, n_unannotated, None))
    for n_cases, names in grouped((n, name) for name, n in _analysed_cases(results).items()).items():
        step = f"{_heading(results.first_split)}: analysed for {listing(names)}"
        if len(cohort.splits[results.first_split]) > cohort.partitions[results.first_split]["cases"]:
            step += ", with a case counted once for each of its folds"
        steps.append((step, n_cases, None))
    rows = [[Cell(step), count_cell(n_cases), count_cell(n_patients)] for step, n_cases, n_patients in steps]
    return Table("Flow of cases, from the supplied data to the analysis.", ["Step", "Cases", "Patients"], rows)


def _heading(split: str) -> str:
    name = split_name(split)
    return name[:1].upper() + name[1:]


def _use_of_split(cohort: Cohort, split: str) -> str:
    if is_fold(split) and cohort.n_folds:
        return "held out in turn, and pooled with the other folds"
    uses = []
    if split in cohort.evaluate_on:
        uses.append("evaluated")
    if split == cohort.tune_on:
        uses.append("used for tuning")
    return " and ".join(uses) or "checked for leakage only"


def _analysed_cases(results: Results) -> dict[str, int]:
    """Returns, for each model, the most cases of the first split that any of its estimates uses."""
    of_other_cases = {metric for part in results.parts for metric in part.metrics_of_other_cases}
    n_cases = {}
    for model in results.measured:
        rows = [row for row in model.estimates if row.cohort == results.first_split]
        n_cases[model.name] = max(row.n_cases for row in rows if row.metric not in of_other_cases)
    return n_cases


def _characteristics(cohort: Cohort) -> list[Block]:
    profile = {split: summary for split, summary in cohort.profile.items() if split in cohort.partitions}
    levels = []
    for summary in profile.values():
        for factor, tally in summary["counts"].items():
            levels += [(factor, level) for level in tally]

    def share(split: str, factor: str, level: str) -> Cell:
        if factor not in profile[split]["counts"]:
            return Cell("")
        n_cases = profile[split]["counts"][factor].get(level, 0)
        return Cell(f"{n_cases:,} ({n_cases / cohort.partitions[split]['cases']:.0%})")

    rows = [
        [Cell(_level_name(cohort, factor, level)), *(share(split, factor, level) for split in profile)]
        for factor, level in dict.fromkeys(levels)
    ]
    months = [" to ".join(day[:7] for day in summary["dates"]) for summary in profile.values()]
    if any(months):
        rows.append([Cell("Dates"), *map(Cell, months)])
    caption = "Characteristics of each data set. Values are numbers of cases, with percentages in brackets."
    table = Table(caption, ["Characteristic", *map(_heading, profile)], rows)
    return folded_if_long(table, "Characteristics of each data set")


def _level_name(cohort: Cohort, factor: str, level: str) -> str:
    return f"Reference standard: {cohort.name_of(level)}" if factor == "label" else f"{factor}: {level}"


REPORT = DesignReport()
