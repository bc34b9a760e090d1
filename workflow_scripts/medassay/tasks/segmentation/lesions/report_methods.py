"""The Methods sentences on lesions, from which a reviewer can reproduce each number."""

from medassay.phrases import count, series
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.tasks.segmentation.lesions.options import BRATS_PENALTY_MM, LesionKeys, LesionRule

_NEIGHBOURS_IN_3D = {
    6: "voxels that share a face (6-connectivity)",
    18: "voxels that share a face or an edge (18-connectivity)",
    26: "voxels that share a face, an edge or a corner (26-connectivity)",
}


def _is_3d(results: Results) -> bool:
    return results.measured[0].about["size_unit"] in ("mL", "voxels")


def penalty_in_words(rule: LesionRule) -> str:
    """Returns the HD95 of a missed or false lesion."""
    return f"{BRATS_PENALTY_MM} mm" if rule.challenge else "the length of the image diagonal"


def size_in_words(results: Results) -> str:
    if _is_3d(results):
        return "the diameter of a sphere with the same volume as the lesion"
    return "the diameter of a circle with the same area as the lesion"


def rule_in_brief(results: Results, rule: LesionRule) -> str:
    """Returns what a reader of the tables must know of the rule."""
    statements = []
    if rule.challenge:
        statements.append(f"Lesions are scored by the rules of BraTS 2023 ({rule.challenge}).")
    joined = ", with nearby regions joined" if rule.dilation else ""
    statements.append(f"A lesion is a connected region of a structure{joined}.")
    if rule.min_iou:
        statements.append(
            "It is found if a predicted lesion overlaps it with an intersection over union (IoU) of at least "
            f"{rule.min_iou:g}, and each predicted lesion can find only one."
        )
    elif rule.min_iou is not None:
        statements.append("It is found if a predicted lesion overlaps it, and each predicted lesion can find only one.")
    elif rule.dilation:
        margin = count(rule.dilation, "voxel" if _is_3d(results) else "pixel")
        statements.append(f"It is found if the prediction reaches it or a margin of {margin} around it.")
    else:
        statements.append("It is found if the prediction overlaps it at all.")
    statements.append("A predicted lesion that finds none is false.")
    if rule.min_volume_mm3:
        which = "Reference lesions" if rule.challenge else "Reference lesions and false lesions"
        statements.append(f"{which} of up to {rule.min_volume_mm3:g} mm³ are not counted.")
    return " ".join(statements)


def lesion_methods(results: Results, rule: LesionRule) -> list[str]:
    """Returns the paragraphs on lesions. A sentence that does not apply is empty."""
    return [
        NEW_PARAGRAPH,
        *_lesions(results, rule),
        *_matching(rule),
        *_small_lesions(rule),
        NEW_PARAGRAPH,
        *_pooled(results),
        *_per_case(results, rule),
    ]


def _lesions(results: Results, rule: LesionRule) -> list[str]:
    opening = "Each structure was also assessed lesion by lesion"
    if rule.challenge:
        opening += f", following the scoring script of the BraTS 2023 challenge ({rule.challenge} task)"
    if _is_3d(results):
        neighbours = _NEIGHBOURS_IN_3D[rule.connectivity]
    elif rule.connectivity == 6:
        neighbours = "pixels that share an edge (4-connectivity)"
    else:
        neighbours = "pixels that share an edge or a corner (8-connectivity)"
    statements = [f"{opening}.", f"A lesion was a connected region of {neighbours}."]
    if rule.dilation:
        masks = "the reference mask" if rule.min_iou is None else "either mask"
        element = "18 voxels" if _is_3d(results) else "8 pixels"
        times = "once" if rule.dilation == 1 else f"{rule.dilation} times"
        statements.append(
            f"Regions of {masks} counted as one lesion if they were connected after that mask had been dilated {times} "
            f"with a neighbourhood of {element}. Volumes, overlaps and distances were measured without this dilation."
        )
    return statements


def _matching(rule: LesionRule) -> list[str]:
    unmatched = (
        "A reference lesion counted as found if it had a match and as missed if not, and a predicted lesion without a "
        "match counted as false."
    )
    if rule.min_iou is None:
        dilated = "its dilated region" if rule.dilation else "it"
        return [
            f"Each reference lesion was matched with the union of all predicted lesions that overlapped {dilated}, so "
            "one predicted lesion could match several reference lesions.",
            unmatched,
        ]
    overlap = f"an IoU of at least {rule.min_iou:g}" if rule.min_iou else "any overlap"
    return [
        f"Reference and predicted lesions with {overlap} were matched one to one, so as to give the largest number of "
        "pairs and then the largest sum of IoU.",
        unmatched,
    ]


def _small_lesions(rule: LesionRule) -> list[str]:
    if not rule.min_volume_mm3:
        return []
    limit = f"{rule.min_volume_mm3:g} mm³ or less"
    return [
        f"Reference lesions of {limit} were not counted, and nor were predicted lesions that met the rule for a match "
        "with such a lesion and had no other match.",
        "False lesions of any size were counted." if rule.challenge else f"False lesions of {limit} were not counted.",
    ]


def _pooled(results: Results) -> list[str]:
    edges = series([f"{edge:g}" for edge in LesionKeys.of(results.settings).size_bins])
    return [
        "With the found (TP), missed (FN) and false (FP) lesions of all cases pooled, lesion sensitivity was "
        "TP/(TP + FN), lesion precision was TP/(TP + FP), and lesion F1 was 2TP/(2TP + FP + FN).",
        f"Sensitivity was also calculated by lesion size, defined as {size_in_words(results)}, with the groups divided "
        f"at {edges} {results.measured[0].about['distance_unit']}.",
    ]


def _per_case(results: Results, rule: LesionRule) -> list[str]:
    if rule.challenge:
        convention = (
            "The HD95 of a lesion followed DeepMind's surface-distance library: it was the larger of the two directed "
            "95th percentiles of the distances between surface elements, weighted by their area."
        )
        no_lesions = (
            "As in the challenge, a case with no reference lesion and no false lesion scored a lesion-wise Dice of 1 "
            "and a lesion-wise HD95 of 0; it had no panoptic quality."
        )
    else:
        convention = "The HD95 of a lesion followed the same convention as that of a whole structure."
        no_lesions = "A case with no reference lesion and no false lesion was left out of these three metrics."
    statements = [
        "The lesion-wise Dice and HD95 of a case were the means over its found, missed and false lesions, with a "
        f"missed or false lesion given a Dice of 0 and an HD95 of {penalty_in_words(rule)}.",
        convention,
        "The panoptic quality of a case was the sum of the IoUs of its found lesions, divided by TP + FP/2 + FN/2.",
        no_lesions,
        "As in the autoPET challenge, the false positive volume of a case was the total size of the "
        f"{18 if _is_3d(results) else 8}-connected regions of the prediction that did not overlap the reference mask, "
        "and the false negative volume was that of such regions of the reference mask that the prediction did not "
        "overlap.",
        "Both were calculated for every case, and did not depend on the definition or the matching of lesions.",
        "These values of each case were summarised in the same way as Dice.",
    ]
    if results.release:
        statements.append(
            "When two models were compared, lesion-wise Dice, lesion-wise HD95 and panoptic quality were taken only "
            "over the cases with a reference lesion, and the proportion of all cases that had only false lesions was "
            "compared separately."
        )
    return statements
