"""The sites in a run's report. Without `pool_sites` it adds nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from medassay.analyses.sites import blocks, wording
from medassay.analyses.sites.evidence import Evidence
from medassay.analyses.sites.pooling import Pooled, pool_all
from medassay.analyses.sites.stage import evidence_in, pooled_metric
from medassay.phrases import sentences
from medassay.report.blocks import Answer, Block, Folded, Section, Table, Text
from medassay.report.parts import Methods, ReportPart
from medassay.report.results import Results
from medassay.report.verdict import of_models
from medassay.stats.labels import split_name
from medassay.tasks import task_options

_MOST_MODELS_ON_THE_FIRST_SCREEN = 2


@dataclass(frozen=True)
class _ModelBySite:
    name: str  # empty where the report has one model
    evidence: Evidence
    pooled: list[Pooled]


def _models(results: Results) -> list[_ModelBySite]:
    """The newest model is last, as everywhere."""
    models = []
    for model in results.measured:
        if evidence := evidence_in(model.figures):
            models.append(_ModelBySite(model.name if len(results.models) > 1 else "", evidence, pool_all(evidence)))
    return models


class SitesReport(ReportPart):
    has_leading_remarks = True

    def answers(self, results: Results) -> list[Answer]:
        lines = []
        for model in _models(results)[-_MOST_MODELS_ON_THE_FIRST_SCREEN:]:
            headline = wording.answer(model.pooled[0], model.evidence)
            for line in (headline, *wording.calibration_answers(model.pooled, model.evidence)):
                lines.append(replace(line, text=of_models([model.name] if model.name else [], line.text)))
        return [Answer(wording.QUESTION, lines, wording.TOPIC)] if lines else []

    def remarks(self, results: Results) -> list[str]:
        return [
            of_models([model.name] if model.name else [], warning)
            for model in _models(results)
            for warning in wording.warnings_on_left_out(model.pooled, model.evidence)
        ]

    def opening_sections(self, results: Results) -> list[Section]:
        models = _models(results)
        if not models:
            return []
        newest = models[-1]
        opening = blocks.explanation(newest.pooled, newest.evidence.level).text
        where = f"These results are for the {split_name(newest.evidence.split)}." if len(results.splits) > 1 else ""
        content: list[Block] = [Text(sentences(where, opening))]
        content += blocks.model_blocks(newest.pooled, newest.evidence, newest.name)
        for model in reversed(models[:-1]):
            content.append(Folded(f"Model {model.name}", blocks.model_blocks(model.pooled, model.evidence, model.name)))
        return [Section("Results across sites", content, wording.TOPIC)]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        models = _models(results)
        if not models:
            return {}
        evidence, all_pooled = models[-1].evidence, [pooled for model in models for pooled in model.pooled]
        return {
            Methods.ANALYSES: [
                f"Each site of the {split_name(evidence.split)} was evaluated alone.",
                *wording.on_standard_errors(all_pooled, is_classifier=task_options(results.settings).scores_classes),
                *wording.methods(all_pooled, evidence),
                "Cases with no known site were not pooled." if evidence.without_site else "",
            ]
        }

    def placed_metrics(self, results: Results) -> Collection[str]:
        found = filter(None, (evidence_in(model.figures) for model in results.measured))
        return {pooled_metric(metric).name for evidence in found for metric in evidence.metrics.values()}

    def paper_tables(self, results: Results) -> Mapping[str, Sequence[Table]]:
        models = _models(results)
        by_site = []
        for model in models:
            leading = [pooled for pooled in model.pooled if pooled.target == model.pooled[0].target]
            by_site.append(blocks.sites_table(leading, model.evidence, model.name))
        averages = [blocks.averages_table(model.pooled, model.evidence, model.name) for model in models]
        return {"each site": by_site, "averages over sites": averages}


REPORT = SitesReport()
