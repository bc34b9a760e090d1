"""The reporting guideline that fits the study, and which of its items a run has evidence for."""

from collections.abc import Sequence
from typing import Literal

from medassay.audits.design.options import Design, DesignOptions
from medassay.phrases import sentences
from medassay.report.blocks import Block, Cell, Folded, Section, Table, Text, anchor
from medassay.report.paper.declared import DeclaredStudy
from medassay.report.paper.evidence import provided_by
from medassay.report.paper.guidelines import CLAIM, STARD_AI, TRIPOD_AI
from medassay.report.results import Results

_STUDIES = {  # each in words, with the checklist whose items are listed, and what else applies
    "diagnostic_imaging": ("a study of AI in diagnostic imaging", CLAIM, ""),
    "prediction_model": (
        "a study of a prediction model",
        TRIPOD_AI,
        "Assess its risk of bias with PROBAST+AI (doi:10.1136/bmj-2024-082505).",
    ),
    "diagnostic_accuracy": ("a study of diagnostic accuracy", STARD_AI, ""),
    "early_clinical": (
        "an early clinical evaluation",
        CLAIM,
        "Its main guideline is DECIDE-AI (doi:10.1038/s41591-022-01772-9), whose items are not listed here. CLAIM 2024 "
        "covers only the evaluation of the model itself.",
    ),
    "trial": (
        "a clinical trial",
        CLAIM,
        "Its main guidelines are CONSORT-AI for the report (doi:10.1038/s41591-020-1034-x) and SPIRIT-AI for the "
        "protocol (doi:10.1038/s41591-020-1037-7), whose items are not listed here. CLAIM 2024 covers only the "
        "evaluation of the model itself.",
    ),
}


def declared_study(results: Results) -> DeclaredStudy:
    """Returns what the paper's checklist and model card need to know of the design."""
    design = DesignOptions.of(results.settings).design
    kind, checklist, others = _STUDIES[design.study]
    if design.is_stated("study"):
        choice = f"The study is declared to be {kind}."
    else:
        choice = f"The kind of study is not declared (`design.study`), so it is taken to be {kind}."
    return DeclaredStudy(checklist, sentences(choice, others), _testing(results, design), _decisions(design))


def guideline_section(results: Results, sections: Sequence[Section]) -> Section:
    """Returns the section, which links each item that has evidence to the first of these `sections` on its topic."""
    study = declared_study(results)
    guideline = study.checklist
    titles = {section.topic: section.title for section in reversed(sections) if section.topic}
    provided = provided_by(results, study, titles)

    rows, others = [], []
    for item in guideline.items:
        evidence = provided.get(item.evidence) if item.evidence else None
        if evidence is None:
            others.append(item.number)
            continue
        title = titles.get(evidence.topic)
        where = Cell(title, link=f"#{anchor(title)}") if title else Cell(evidence.file)
        rows.append([Cell(item.number), Cell(item.topic), Cell(evidence.status), where, Cell(evidence.remaining)])

    address = Cell(f"doi:{guideline.doi}", link=f"https://doi.org/{guideline.doi}")
    caption = (
        f"The items of {guideline.name} for which this run produced evidence. The topics are paraphrased, so fill in "
        "the official checklist for a journal."
    )
    blocks: list[Block] = [
        Table(study.choice, ["Checklist", "Published at"], [[Cell(guideline.name), address]], n_labels=2),
        Table(caption, ["Item", "Topic", "Status", "Section", "What the authors must add"], rows, n_labels=5),
        Text(
            f"The other items are for the authors to write: {', '.join(others)}. With `paper: true`, the file "
            "paper/checklist.md lists every item, and the tables and the flow diagram are written beside it."
        ),
    ]
    title = f"{guideline.name}: this run has evidence for {len(rows)} of {len(guideline.items)} items"
    return Section("Reporting guideline", [Folded(title, blocks)])


def _testing(results: Results, design: Design) -> Literal["internal", "external", ""]:
    if any(claim.verdict == "TIER_CONTRADICTED" for claim in results.design_gate.claims):
        return ""
    if design.has_external_tier or results.settings.split_source == "external":
        return "external"
    is_internal = design.tier in ("internal", "cross_validation") or results.settings.split_source == "internal"
    return "internal" if is_internal else ""


def _decisions(design: Design) -> dict[str, str]:
    plan = design.monitoring
    return {
        "Intended use": _in_words(design.intended_use),
        "Claim": _in_words(design.claim),
        "Level of validation": _in_words(design.tier),
        "Comparator": design.comparator or "",
        "When the model is to be recalibrated": (plan and plan.recalibration_trigger) or "",
        "When the model is to be withdrawn": (plan and plan.withdrawal_trigger) or "",
        "How subgroups are to be monitored": (plan and plan.subgroup_audit) or "",
    }


def _in_words(choice: str | None) -> str:
    return (choice or "").replace("_", " ")
