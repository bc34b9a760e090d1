"""The Methods sentences of detection, from which a reviewer can reproduce each number."""

import numpy as np

from medassay.cohort.factors import SIZE_FACTOR
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import ModelResults, Results
from medassay.stats.labels import split_name
from medassay.tasks.detection import report_picai
from medassay.tasks.detection.image_sizes import FRACTIONS
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.options import DetectionOptions, DetectorOptions
from medassay.tasks.detection.protocols import OVERLAPS, Protocol, protocol_of
from medassay.tasks.segmentation.report_reading import reading_methods

_BENCHMARK_RULES = {
    "luna16": "As in LUNA16, a scan with more than 100 marks kept only those that scored strictly higher than its "
    "101st, and a finding of unknown size was given a diameter of 10 mm.",
    "coco": "As in COCO, only the 100 highest-scoring marks of each case and class were counted.",
    "chestxray8": "As in ChestX-ray8 (Wang et al. 2017), matching was repeated with the intersection over the "
    "predicted box (IoBB) required to exceed 0.1, 0.25, 0.5, 0.75 and 0.9, and with the intersection over union "
    "(IoU) required to exceed 0.1 to 0.7 in steps of 0.1.",
}
_FROC = (
    "The free-response ROC (FROC) curve was traced from all marks by lowering the score threshold, with tied scores "
    "forming one threshold.",
    "Sensitivity at a given number of false positives per case was interpolated linearly between operating points, "
    "and held constant beyond the last one.",
    "The competition performance metric (CPM) was the mean sensitivity at 1/8, 1/4, 1/2, 1, 2, 4 and 8 false "
    "positives per case (Setio et al. 2017).",
)
_JAFROC = (
    "The alternative FROC figure of merit (AFROC) was the proportion of pairs of a lesion and a lesion-free case in "
    "which the lesion scored higher than the highest-scoring false positive of the case (Chakraborty and Berbaum "
    "2004).",
    "Unmatched lesions and cases without a false positive were given the lowest possible score, and ties counted as "
    "one half.",
)


def methods_sentences(results: Results) -> list[str]:
    """Returns the sentences for an assessment in which something was measured. Those that do not apply are empty."""
    protocol = protocol_of(results.settings)
    statements = [
        *reading_methods(results),
        *_findings(results),
        *_matching(results, protocol),
        _ignored_regions(results, protocol),
        _BENCHMARK_RULES.get(protocol.name, ""),
        "Matching was done once, before any bootstrap resampling.",
        NEW_PARAGRAPH,
        *_operating_point(results, protocol),
    ]
    if protocol.is_picai:
        statements += [NEW_PARAGRAPH, *report_picai.METRIC_METHODS]
    if has_scores(results):
        statements += [NEW_PARAGRAPH, *_FROC, "" if protocol.is_picai else _average_precision(protocol)]
        statements += [NEW_PARAGRAPH, *_JAFROC, *_variants_of_afroc(results)]
    return [*statements, NEW_PARAGRAPH, *_size_groups(results)]


def has_scores(results: Results) -> bool:
    """Returns whether any model gave scores."""
    return any(model.about["scored"] for model in results.measured)


def counted_marks(results: Results) -> str:
    """Returns the words for the marks that count at the operating point. A model may have a threshold of its own."""
    thresholds = {model.name: _threshold_of(results, model) for model in results.measured}
    words = {
        name: "every mark" if threshold is None else f"the marks with a score of at least {threshold:g}"
        for name, threshold in thresholds.items()
    }
    if len(set(words.values())) == 1:
        return next(iter(words.values()))
    return " and ".join(f"{marks} for {name}" for name, marks in words.items())


def size_definition(results: Results) -> str:
    """Returns the words for what a lesion's size is, with its unit."""
    lesions = _listed_lesions(results)
    if lesions is None:
        size = "the diameter of a sphere (or a circle in 2D) as large as the lesion"
    elif np.isnan(lesions.start).all():
        size = "the diameter of the lesion"
    else:
        size = "the longest side of the bounding box of the lesion"
    unit = results.measured[0].about["size_unit"]
    if unit == FRACTIONS:
        return f"{size}, with its width and height as fractions of those of the image"
    if not unit:
        return f"{size}, measured in the coordinates of the reference standard (whose unit was not stated)"
    return f"{size}, in {unit}"


def _listed_lesions(results: Results) -> Marks | None:
    """Returns the lesions of the reference standard, unless they are the regions of masks."""
    assert results.cohort
    if DetectionOptions.of(results.settings).lesions_are_masks:
        return None
    return Marks.from_json(results.cohort.reference["lesions"])


def _variants_of_afroc(results: Results) -> list[str]:
    lesions = _listed_lesions(results)
    if lesions is None or len(np.unique(lesions.values)) <= 1:
        shared = "equally among its lesions"
    else:
        shared = "among its lesions in proportion to their weights in the reference standard"
    return [
        f"In the weighted form (wAFROC), each case with lesions had a total weight of 1, divided {shared}.",
        "The variants AFROC1 and wAFROC1 used the false positives of all cases, instead of only the lesion-free ones.",
    ]


def _threshold_of(results: Results, model: ModelResults) -> float | None:
    own = DetectorOptions.of(model.model).threshold
    return DetectionOptions.of(results.settings).threshold if own is None else own


def _findings(results: Results) -> list[str]:
    """Says which cases were evaluated, and how masks and heat maps became lesions and marks."""
    options = DetectionOptions.of(results.settings)
    statements = []
    if options.only_annotated:
        statements.append("Only the cases that appear in the reference standard were evaluated.")
    if options.lesions_are_masks:
        statements.append(
            "Each connected region of a mask (26-connectivity in 3D, 8-connectivity in 2D) was treated as one lesion "
            "or one predicted finding."
        )
    if options.protocol == "picai" and not options.structures:
        statements.append("All labels above 0 in the reference standard were merged before the lesions were separated.")
    statements += report_picai.candidate_methods(results)
    has_plain_maps = any(
        model.about["scored"] and DetectorOptions.of(model.model).candidates is None for model in results.measured
    )
    if options.protocol == "picai" and has_plain_maps:
        statements.append(
            "In a detection map, each region of voxels above 0 was one lesion candidate, and its value was its score."
        )
    elif options.lesions_are_masks and has_plain_maps:
        kept = "above 0" if options.mask_threshold is None else f"of at least {options.mask_threshold:g}"
        statements.append(
            f"In a map of scores, the regions were formed from the voxels with a score {kept}, and each region was "
            "given its highest score."
        )
    statements += _yolo_coordinates(results)
    from_maps = {
        model.name: note for model in results.measured for note in model.notes if note.code == "BOXES_FROM_HEAT_MAPS"
    }
    if from_maps:
        size = next(iter(from_maps.values())).fields
        statements.append(
            f"The heat maps of {' and '.join(from_maps)} were resized to {size['width']} x {size['height']} pixels by "
            "bilinear interpolation and rescaled to the range 0 to 255. A box was drawn around each 8-connected "
            "region above 60 and each above 180, and identical boxes were counted once (Wang et al. 2017)."
        )
    return statements


def _yolo_coordinates(results: Results) -> list[str]:
    """Says how the lines of any YOLO files became boxes or masks."""
    assert results.cohort
    codes = {note.code for note in results.cohort.notes}
    codes |= {note.code for model in results.measured for note in model.notes}
    statements = []
    if "YOLO_IN_PIXELS" in codes:
        statements.append(
            "Coordinates in YOLO format were converted from fractions of the image's width and height to pixels."
        )
    elif "YOLO_IN_FRACTIONS" in codes:
        statements.append("Coordinates in YOLO format were kept as fractions of the image's width and height.")
    else:
        return []
    statements.append("An image without a YOLO file was taken to have no finding.")
    if protocol_of(results.settings).rule.kind == "mask_iou":
        statements.append("Each polygon was drawn as a mask at the size of its image, as pycocotools does.")
    elif "YOLO_POLYGONS_AS_BOXES" in codes:
        statements.append("Each polygon was replaced by its axis-aligned bounding box.")
    return statements


def _matching(results: Results, protocol: Protocol) -> list[str]:
    rule = protocol.rule
    statements = [
        "Each predicted finding (mark) was compared with the lesions of the same case and class in the reference "
        f"standard. Matching a mark to a lesion required {rule.words}."
    ]
    if rule.kind == "lesion_id":
        return [*statements, "A mark without a lesion id was a false positive."]
    if protocol.is_picai:
        return [*statements, *report_picai.MATCHING_METHODS]
    if protocol.repeats == "shared":
        best = ", and was given the highest of their scores" if has_scores(results) else ""
        return [
            *statements,
            f"A lesion was detected if one or more marks matched it{best}. One mark could detect several lesions, and "
            "only marks that matched no lesion were false positives.",
        ]
    fit = "overlap" if rule.kind in OVERLAPS else "proximity"
    order = f"score, and then of decreasing {fit}" if has_scores(results) else fit
    statements.append(
        f"Matching pairs were accepted in order of decreasing {order}, with each mark and each lesion used at most "
        "once."
    )
    if protocol.repeats == "ignore":
        return [
            *statements,
            "Further marks on an already matched lesion were ignored, and all other unmatched marks were false "
            "positives.",
        ]
    return [*statements, "Unmatched marks, including further marks on an already matched lesion, were false positives."]


def _ignored_regions(results: Results, protocol: Protocol) -> str:
    """The regions come from `ignore`, from a label of the reference masks, or from a COCO file's crowds."""
    assert results.cohort
    reference = results.cohort.reference
    options = DetectionOptions.of(results.settings)
    has_own_regions = reference["ignore_label"] if options.lesions_are_masks else reference["regions"]["cases"]
    if not options.ignore and not has_own_regions:
        return ""
    rule = protocol.rule
    if rule.kind in OVERLAPS:
        condition = "the proportion of it that lay in a region to be ignored met the overlap threshold"
    elif rule.kind == "distance":
        condition = f"its centre lay inside a region to be ignored or within {rule.limit:g} of the centre of one"
    else:
        condition = "its centre lay inside a region to be ignored"
    return f"As an exception, an unmatched mark was counted as neither a true nor a false positive if {condition}."


def _operating_point(results: Results, protocol: Protocol) -> list[str]:
    unit = results.unit
    statements = [
        "Lesion sensitivity (the proportion of lesions detected) and the number of false positives per case were "
        f"computed from {counted_marks(results)}. All cases were counted, including those with no lesion and "
        "those with no mark.",
        f"At the same operating point, per-{unit} sensitivity was the proportion of {unit}s with lesions in which at "
        f"least one lesion was detected, and per-{unit} specificity was the proportion of lesion-free {unit}s without "
        "a false positive.",
    ]
    metrics = {row.metric for model in results.measured for row in model.estimates}
    if unit == "case" and "patient_sensitivity" in metrics:
        statements.append(
            "The per-patient measures were defined in the same way, after pooling all the cases of each patient, so "
            "that one detected lesion in any case was enough."
        )
    if has_scores(results):
        has_ignored = not protocol.is_picai and (protocol.repeats == "ignore" or _ignored_regions(results, protocol))
        marks = "marks, apart from those that were ignored" if has_ignored else "marks, whether matched or not"
        statements.append(
            f"For the per-{unit} AUROC, no threshold was applied: each {unit} was given the highest score of any of "
            f"its {marks}. A {unit} without marks was given the lowest possible score."
        )
    if any(len(model.about["classes"]) > 1 for model in results.measured):
        statements.append(
            "Unless a class is named, a result pools the lesions and marks of all classes; only mAP is an average over "
            "the classes."
        )
    return statements


def _average_precision(protocol: Protocol) -> str:
    limits = "IoU thresholds from 0.5 to 0.95 in steps of 0.05 and over " if protocol.name == "coco" else ""
    return (
        "Average precision (AP) was the mean of the interpolated precision at 101 equally spaced recall levels, as "
        f"in COCO, and mAP was its mean over {limits}the classes that had lesions."
    )


def _size_groups(results: Results) -> list[str]:
    subgroups = dict.fromkeys(row.subgroup for row in results.estimates_on(results.first_split))
    sizes = [subgroup.partition("=")[2] for subgroup in subgroups if subgroup.startswith(f"{SIZE_FACTOR}=")]
    if not sizes:
        return []
    if edges := DetectionOptions.of(results.settings).size_bins:
        boundaries = ", ".join(f"{edge:g}" for edge in edges)
    else:
        groups = f"in the {split_name(results.first_split)}: {'; '.join(sizes)}"
        boundaries = f"the tertiles, rounded to two significant digits ({groups})"
    statements = [
        f"Lesion size was {size_definition(results)}.",
        f"Lesions were grouped by size, with boundaries at {boundaries}.",
    ]
    if has_scores(results):
        statements.append("The FROC curve of each size group counted all false positives, whatever their size.")
    return statements
