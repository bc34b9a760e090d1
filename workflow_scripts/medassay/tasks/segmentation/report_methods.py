"""The Methods sentences of segmentation, from which a reviewer can reproduce each number."""

from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.tasks.segmentation.options import MaskOptions
from medassay.tasks.segmentation.report_reading import reading_methods
from medassay.tasks.segmentation.report_volumes import volume_methods
from medassay.tasks.segmentation.structures import OTHER_STRUCTURES, structure_name

# The library whose numbers each convention reproduces.
SURFACE_SOURCES = {"border": "MONAI", "pooled": "MedPy", "area": "DeepMind surface-distance"}

_BORDER_VOXELS = (
    "The surface of a structure consisted of its voxels that share a face with a voxel outside it, and the Euclidean "
    "distance was measured from the centre of each surface voxel to the nearest one of the other mask, in both "
    "directions. Percentiles were interpolated linearly."
)
_SURFACES = {
    "border": (
        "Surface distances followed the convention of MONAI and Metrics Reloaded.",
        _BORDER_VOXELS,
        "HD95 was the larger of the 95th percentiles of the two directions.",
    ),
    "pooled": (
        "Surface distances followed the convention of MedPy.",
        _BORDER_VOXELS,
        "HD95 was the 95th percentile of the distances of both directions pooled.",
    ),
    "area": (
        "Surface distances followed the convention of DeepMind's surface-distance library (Nikolov et al. 2021).",
        "Each surface was divided into marching-cubes elements (marching squares in 2D). The Euclidean distance was "
        "measured from each element to the nearest one of the other mask, in both directions, and weighted by the "
        "area of the element.",
        "HD95 was the larger of the 95th percentiles of the two directions.",
    ),
}


def methods_sentences(results: Results) -> list[str]:
    """Returns the sentences for an assessment in which masks were measured. Those that do not apply are empty."""
    options = MaskOptions.of(results.settings)
    about = results.measured[0].about
    return [
        *reading_methods(results),
        *_preparation(results),
        "For each structure in each case, the predicted mask was compared with the reference mask by the Dice "
        "coefficient, the intersection over union (IoU), the volume error (predicted minus reference, in "
        f"{about['size_unit']}) and three surface distances (in {about['distance_unit']}): the Hausdorff distance, "
        "its 95th percentile (HD95) and the average symmetric surface distance (ASSD).",
        "The relative volume error was the volume error divided by the reference volume.",
        NEW_PARAGRAPH,
        *_SURFACES[options.surface],
        "The Hausdorff distance was the maximum, and ASSD the mean, of the distances of both directions pooled.",
        _normalised_surface_dice(results),
        NEW_PARAGRAPH,
        *_empty_masks(has_nsd=options.nsd_tolerance_mm is not None),
        "For each structure, the rate of falsely predicted structures was the number of cases in which it was "
        "predicted but absent from the reference mask, divided by the number of all cases.",
        *_averaging(results),
        *volume_methods(results),
        NEW_PARAGRAPH,
        *_in_a_comparison(results),
    ]


def _preparation(results: Results) -> list[str]:
    assert results.cohort
    statements = []
    threshold = MaskOptions.of(results.settings).threshold
    if threshold is not None:
        statements.append(
            "Probability maps were converted to masks by keeping the voxels with a probability of at least "
            f"{threshold:g}."
        )
    if label := results.cohort.reference["ignore"]:
        statements.append(f"Voxels with the label {label} in the reference mask were set to background in both masks.")
    return statements


def _normalised_surface_dice(results: Results) -> str:
    assert results.cohort
    tolerances = dict(results.cohort.reference["tolerances"])
    if not tolerances:
        return ""
    unit = results.measured[0].about["distance_unit"]
    definition = "The normalised surface Dice (NSD) was the proportion of these pooled distances that did not exceed"
    default = tolerances.pop(OTHER_STRUCTURES, None)
    if not tolerances:
        return f"{definition} a tolerance of {default:g} {unit}."
    each = [f"{tolerance:g} {unit} for {structure_name(name)}" for name, tolerance in tolerances.items()]
    if default is not None:
        each.append(f"{default:g} {unit} for any other structure")
    return f"{definition} a tolerance set for each structure ({', '.join(each)})."


def _empty_masks(*, has_nsd: bool) -> list[str]:
    overlaps = "Dice, IoU and NSD" if has_nsd else "Dice and IoU"
    return [
        "In the results of each model, a structure that was missed or falsely predicted (present in only one of the "
        f"two masks) scored 0 for {overlaps}.",
        "Its surface distances were set to the length of the image diagonal.",
        "A structure that was absent from both masks was counted separately, and that case was left out of the results "
        "for that structure.",
    ]


def _averaging(results: Results) -> list[str]:
    if results.unit == "patient":
        statements = [
            "For each structure, values were first averaged over the cases of each patient, and the mean and median "
            "were then taken over patients."
        ]
    else:
        statements = ["For each structure, the mean and median were taken over cases."]
    if any(len(model.about["structures"]) > 1 for model in results.measured):
        statements.append(
            "Results over all structures (macro averages) were the unweighted means of these per-structure means or "
            "medians."
        )
    return statements


def _in_a_comparison(results: Results) -> list[str]:
    if not results.release:
        return []
    return [
        "The results of each model, as shown in the tables, followed the rules above.",
        "For the differences between two models, including the release criteria, a case counted towards the metrics "
        "of a structure only if its reference mask contained that structure, so that both models were measured on the "
        "same cases.",
        "Missed structures were still scored as above.",
        "False predictions were compared separately, by the rate of falsely predicted structures.",
    ]
