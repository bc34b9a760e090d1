"""The report's section on the agreement of volumes, and its sentences in the Methods."""

from collections.abc import Sequence

from medassay.phrases import listing
from medassay.report.blocks import Block, Folded, Text
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.report.tables import Row, estimate_table, folded_if_long, target_rows
from medassay.stats.labels import split_name
from medassay.tasks.regression import report_methods
from medassay.tasks.regression.doubts import LEAST_ERROR_TREND, LEAST_PROPORTIONAL_BIAS, clear_sign
from medassay.tasks.regression.report_figures import agreement_figures
from medassay.tasks.segmentation.metrics import VOLUME_AGREEMENT
from medassay.tasks.segmentation.structures import structure_name

PLACED_METRICS = [
    *(metric.name for metric in VOLUME_AGREEMENT),
    *(metric.distance().name for metric in VOLUME_AGREEMENT if metric.ideal is not None),
]

_LINES = {"volume_bias": "Bias", "volume_loa_lower": "Lower limit", "volume_loa_upper": "Upper limit"}
_COEFFICIENTS = {"volume_ccc": "CCC", "volume_icc": "ICC(2,1)"}
_TRENDS = (
    ("volume_error_trend", LEAST_ERROR_TREND, "The scatter of the errors depends on the size"),
    ("volume_proportional_bias", LEAST_PROPORTIONAL_BIAS, "The bias depends on the size"),
)
_MOST_DRAWN_STRUCTURES, _FEWEST_DRAWN_CASES = 4, 5


def volume_blocks(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    if not structures:
        return []
    unit = results.measured[0].about["size_unit"]
    caption = (
        f"Agreement of the predicted size with the reference size in the {split_name(split)}, with "
        f"{results.intervals} in brackets. The bias is the mean of the predicted minus the reference size, and about "
        "95% of those differences are expected between the limits of agreement. CCC is Lin's concordance correlation "
        "coefficient, and ICC(2,1) is the intraclass correlation for absolute agreement. A mask in the wrong place "
        "can have the right size, so read these beside Dice."
    )
    headings = [*(f"{heading} ({unit})" for heading in _LINES.values()), *_COEFFICIENTS.values()]
    rows: list[Row] = target_rows(
        results.measured, split, structures, [*_LINES, *_COEFFICIENTS], name_of=structure_name
    )
    table = estimate_table(caption, ["Structure", "Model"], rows, headings=headings)
    return [
        *folded_if_long(table, "Table of agreement by structure"),
        *_trends(results, split, structures),
        *_figures(results, split, structures, unit),
    ]


def _trends(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    blocks: list[Block] = []
    for metric, least, finding in _TRENDS:
        affected = [
            f"{structure_name(structure)} ({model.name})"
            for structure in structures
            for model in results.measured
            if clear_sign(model.find(split, structure, metric), least)
        ]
        if affected:
            text = f"{finding} for {listing(affected, most=12)}, so those limits of agreement do not hold at all sizes."
            blocks.append(Text(text))
    return blocks


def _figures(results: Results, split: str, structures: Sequence[str], unit: str) -> list[Block]:
    """Each structure takes two figures, so only the newest model's are drawn."""
    model = results.measured[-1]
    volumes = model.figures[split]["volumes"]
    drawable = [name for name in structures if name in volumes and volumes[name]["n"] >= _FEWEST_DRAWN_CASES]
    blocks: list[Block] = []
    for structure in drawable[:_MOST_DRAWN_STRUCTURES]:
        subject, pairs = f"size of {structure_name(structure)}", {model.name: volumes[structure]}
        figures = agreement_figures(results, split, structure, pairs, lines=list(_LINES), units=unit, subject=subject)
        blocks.append(Folded(f"Plots of {model.name} for the {subject}", figures))
    if len(drawable) > _MOST_DRAWN_STRUCTURES:
        blocks.append(Text(f"Only the first {_MOST_DRAWN_STRUCTURES} structures are plotted."))
    return blocks


def volume_methods(results: Results) -> list[str]:
    return [
        NEW_PARAGRAPH,
        "For each structure, the agreement of the predicted size with the reference size was measured in the cases in "
        "which either mask contained it, with a size of 0 for an empty mask.",
        "The bias was the mean of the predicted minus the reference size.",
        report_methods.weighting(results),
        *report_methods.limits_of_agreement(results),
        *report_methods.coefficients(results),
        *report_methods.trends(),
    ]
