"""The report's section and Methods sentences for the protocol picai, and for candidates from softmax volumes."""

from medassay.grouping import grouped
from medassay.phrases import series
from medassay.report.blocks import Block, Figure, Figures
from medassay.report.canvas import COLOURS, Line
from medassay.report.legends import legend_summary
from medassay.report.results import Results
from medassay.report.tables import model_table
from medassay.stats.labels import split_name
from medassay.tasks.detection.candidates import LOWEST_PEAK, MOST_CANDIDATES, MOST_VOXELS_OF_A_SPECK, PEAK_TO_THRESHOLD
from medassay.tasks.detection.figures import unit_square_curves
from medassay.tasks.detection.options import DetectorOptions
from medassay.tasks.detection.protocols import protocol_of

METRICS = ("picai_score", "case_auroc", "picai_ap")
LEGEND = "The PI-CAI score is the mean of the per-case AUROC and the lesion-level average precision (AP)."
MATCHING_METHODS = (
    "As in picai_eval, the evaluation code of the PI-CAI challenge (Saha et al. 2024), marks and lesions were paired "
    "one to one so that the sum of 1 + IoU over the pairs of a case was as large as possible, whatever their scores. "
    "Between marks that fitted equally well, the one with the higher score was taken.",
    "An unpaired mark that reached the required overlap with a lesion was neither a true nor a false positive, and "
    "all other unpaired marks were false positives.",
)
METRIC_METHODS = (
    "Lesion-level average precision (AP) was the sum, over the distinct scores, of the gain in lesion sensitivity "
    "multiplied by the precision at that score, without interpolation. Missed lesions counted in the denominator of "
    "the sensitivity.",
    "The PI-CAI score was the mean of this AP and the per-case AUROC, and both were recomputed on the same resample "
    "for its confidence interval.",
)


def blocks(results: Results, split: str, target: str) -> list[Block]:
    """Returns the ROC and precision-recall curves, and the table of their areas."""
    rule = protocol_of(results.settings).rule.note
    figures = []
    if lines := _lines(results, split, target, "roc", "AUROC", "case_auroc"):
        drawing = unit_square_curves("Cases", lines, "1 - specificity", "Sensitivity per case", with_diagonal=True)
        figures.append(Figure("ROC curve of the cases", drawing))
    if lines := _lines(results, split, target, "precision_recall", "AP", "picai_ap"):
        drawing = unit_square_curves(
            "Lesions", lines, "Sensitivity per lesion (recall)", "Precision", with_diagonal=False
        )
        figures.append(Figure("Precision-recall curve of the lesions", drawing))
    curves_caption = (
        f"The curves behind the PI-CAI score on the {split_name(split)}. For the ROC curve, each case has the score of "
        "its highest-scoring lesion candidate. Precision is the proportion of the counted candidates that match a "
        f"lesion, and its curve ends at the highest sensitivity that the model reaches. {rule}"
    )
    caption = f"The PI-CAI metrics on the {split_name(split)}, with {results.intervals}. {LEGEND} {rule}"
    table = model_table(results, caption, split, target, METRICS, counts=results.counts)
    return [Figures(curves_caption, figures), table] if figures else [table]


def candidate_methods(results: Results) -> list[str]:
    """Says how the softmax volumes of each model that has `candidates` became marks."""
    extractions = grouped((DetectorOptions.of(model.model).candidates, model.name) for model in results.measured)
    statements = []
    for extraction, names in extractions.items():
        opening = f"For {series(names)}, lesion candidates were extracted from the softmax volume"
        if extraction == "dynamic":
            statements.append(
                f"{opening} with a dynamic threshold (Bosma et al. 2023). The volume was thresholded at its maximum "
                f"divided by {PEAK_TO_THRESHOLD:g}. Of the connected regions with more than {MOST_VOXELS_OF_A_SPECK} "
                "voxels, the one with the highest value was removed from the volume and, unless it touched an earlier "
                "candidate, became a candidate with that value as its score. This was repeated until there were "
                f"{MOST_CANDIDATES} candidates, the maximum was below {LOWEST_PEAK:g}, or no region was large enough."
            )
        elif extraction is not None:
            statements.append(
                f"{opening} as the connected regions of more than {MOST_VOXELS_OF_A_SPECK} voxels with a probability "
                f"of at least {extraction:g}, and each was given its highest value as its score."
            )
    return statements


def _lines(results: Results, split: str, target: str, curve: str, area_name: str, metric: str) -> list[Line]:
    return [
        Line(style, model.name, legend_summary(results, area_name, model.find(split, target, metric)), points)
        for style, model in enumerate(results.measured[-len(COLOURS) :])
        if (points := model.figures[split][curve])
    ]
