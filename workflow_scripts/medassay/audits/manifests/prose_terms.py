"""The words by which a text names a metric or a method."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_CURVE = r"area under (?:the )?"
# Each pattern is under the name of what it reports, with `+` between two names. Where several match the same words,
# the earliest counts.
_PATTERNS = {
    # Phrases that only look like a metric.
    "look_alike": r"sensitivity analys[ie]s|(?:mixed|half|single|double|numerical|floating point) precision"
    r"|precision medicine|diagnostic accuracy stud\w+"
    r"|(?:dice|ssim|mse|mae|iou|hausdorff)(?: (?:and )?(?:cross entropy|ce|bce|focal|distance|based))* loss(?:es)?"
    r"|hd bet|ct\d+ hd|(?:benefit|help|facilitate|enable|support|improve|useful for)s? (?:\w+ )?downstream",
    "match": r"(?:iou|iobb|intersection over union|overlap)\)? ?(?:thresholds?|criterion|cut ?off)"
    r"|(?:iou|iobb|intersection over union|overlap)\)? ?(?:[>\u2265=@]=?|of at least|at least|above|over|exceed\w*"
    r"|greater than) ?(?:0?\.\d+|\d+ ?%)|(?:at|with|using) (?:an )?(?:iou|iobb)(?: of)? (?:0?\.\d+|\d+ ?%)"
    r"|(?:within|inside) (?:\w+ ){1,3}?radius|t\((?:iou|iobb)\)"
    r"|(?:centroid|cent(?:re|er))s? (?:distance|threshold|criterion|hit|(?:\w+ ){0,5}?(?:within|inside))"
    r"|mask (?:overlap|threshold)",
    "map+match": r"m?ap ?(?:@ ?\[?0?\.?\d+(?::0?\.\d+)*|(?:25|50|75)\b(?![.%]))",
    "map": r"mean average precision|(?-i:mAP)",
    "froc": r"w?(?:j?a)?froc|free response (?:roc|receiver)\w*(?: operating characteristics?)?|(?-i:CPM)"
    r"|competition performance metric",
    "localization_accuracy": r"locali[sz]ation accurac(?:y|ies)",
    "afp": r"(?-i:AFP)|average false positives?",
    "pixel_accuracy": r"(?:per )?(?:pixel|voxel)(?: ?wise| level)? accurac(?:y|ies)",
    "auprc": rf"au ?prc?|pr ?auc|auc ?pr|{_CURVE}(?:precision.recall|pr)(?: curve)?",
    "average_precision": r"average precision|(?-i:AP)(?= ?(?:of|was|=|:|\()? ?\d*(?:\.\d|\d ?%))",
    "precision_recall_curve": r"precision.recall(?: curves?)?",
    "auroc": rf"au ?rocs?|roc ?auc|auc(?: roc)?s?|c statistic|{_CURVE}(?:roc|receiver operat\w+|curve)",
    "hd95": r"(?:hd|hausdorff) ?\(?95|95 ?%? ?hd|95(?:th|%)? ?(?:percentile )?hausdorff",
    "hausdorff": r"hausdorff|(?-i:HD)",
    "nsd": r"nsd|(?:normali[sz]ed )?surface (?:dice|dsc)|normali[sz]ed surface distance",
    # MSD is also the Medical Segmentation Decathlon, and ASD a diagnosis, so they count only with a length.
    "surface_distance": r"assd|masd|surface distances?|(?:msd|asd)(?= ?(?:\w+ |[=:(] ?)?(?:[\d.]+ ?)?mm)",
    "axis": r"(?:dice|dsc|iou) (?:vs\.?|versus|against|by|per|as a function of|after each) (?:the )?(?:number of )?"
    r"(?:interaction|click|prompt)s?|(?:interaction|click|prompt)s (?:needed |required )?to (?:threshold|reach|target)",
    "convergence": r"(?:initial|first click)(?= .{0,120}\b(?:converged?|convergence|final|peak)\b)",
    "dice": r"m?dice|m?dsc",
    "iou": r"m?iou|jaccard|intersection over union",
    "noc": r"noc(?: ?@? ?\d+)?|number of (?:clicks|interactions|prompts)",
    "time": r"(?:interaction|inference|annotation|editing|per case) time|(?:time|seconds|minutes|s|min) ?(?:per|a|/) ?"
    r"(?:case|scan|volume|patient|image)",
    "accuracy": r"accurac(?:y|ies)",
    "sensitivity": r"sensitivit(?:y|ies)|recall|true positive rate|tpr|sens",
    "specificity": r"specificit(?:y|ies)|true negative rate|tnr|spec(?=\.? ?[=:]? ?\d)",
    "ppv": r"ppv|positive predictive values?|precision",
    "npv": r"npv|negative predictive values?",
    "brier": r"brier",
    "calibration_slope": r"calibration slope",
    "calibration_intercept": r"calibration (?:intercept|in the large)",
    "ece": r"ece|expected calibration error",
    "rmse": r"n?rmse|root mean squared? error",
    "mse": r"n?mse|mean squared? error",
    "mae": r"mae|mean absolute error",
    "psnr": r"psnr|peak signal to noise",
    "ssim": r"ssim|structural similarity",
    "snr": r"snr|signal to noise",
    "cnr": r"cnr|contrast to noise",
    "likert_visual_score": r"likert|visual (?:quality )?scor\w+",
    "ci": r"(?-i:CIs?)|(?:confidence|credible|bootstrap|9\d ?%) intervals?|9\d ?% ?ci",
    "multiclass": r"multi ?class|(?:[3-9]|\d\d+|three|four|five|six|seven|eight|nine|ten) class(?:es)?",
    "averaging": r"(?:macro|micro)(?:averaged?)?|one (?:vs\.?|versus) (?:rest|all|one)|pairwise|obuchowski",
    "downstream": r"downstream|task based (?:evaluation|assessment)",
}
_REPORT_NOTHING = ("look_alike", "precision_recall_curve")  # they only keep their words from later patterns


class Term(NamedTuple):
    """A phrase in a text, and the names of what it reports."""

    start: int
    end: int
    names: list[str]


class TermFinder:
    """Finds the shared terms, and before them a task's own.

    Args:
        own_phrases: The task's patterns, each under the name of what it reports.
    """

    def __init__(self, own_phrases: Mapping[str, str]) -> None:
        patterns = [*own_phrases.items(), *_PATTERNS.items()]
        self._name_of_group = {f"term{index}": name for index, (name, _) in enumerate(patterns)}
        alternatives = "|".join(f"(?P<term{index}>{pattern})" for index, (_, pattern) in enumerate(patterns))
        self._any_term = re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W\d])", re.IGNORECASE)

    def find(self, text: str) -> list[Term]:
        """Returns the terms in a text whose hyphens and underscores have been replaced by spaces."""
        terms = []
        for match in self._any_term.finditer(text):
            name = self._name_of_group[str(match.lastgroup)]
            if name not in _REPORT_NOTHING:
                terms.append(Term(match.start(), match.end(), name.split("+")))
        return terms
