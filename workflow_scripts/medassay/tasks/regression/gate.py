"""What the metrics manifest of a regression must report."""

from medassay.audits.manifests.task_rules import Check, ManifestRules
from medassay.verdicts import MAJOR, MINOR, Rule

# A bias alone is no measure of error, since errors of either sign cancel in it.
_ERRORS = ("mae", "rmse", "mse", "limits_of_agreement", "within_tolerance")
_CORRELATIONS = ("pearson", "spearman", "correlation", "r2")  # papers also call a squared correlation R²

MANIFEST_RULES = ManifestRules(
    checks=(
        Check(
            "REGRESSION_METRIC_MISSING",
            Rule(
                MAJOR,
                "metrics",
                "No measure of the error in the units of the measurement is reported.",
                "A reader cannot tell how far a prediction may be from the reference value.",
                "Report the mean absolute error, and the bias with its limits of agreement.",
            ),
            fails=lambda declared: not declared.reports_any((*_ERRORS, *_CORRELATIONS)),
            minor_beside_unlisted_metric=True,
        ),
        Check(
            "CORRELATION_ONLY",
            Rule(
                MAJOR,
                "metrics",
                "A correlation or R² is reported without any measure of the error.",
                "Predictions that are all twice too high correlate perfectly, and any correlation rises with the range "
                "of values in the cohort.",
                "Add the mean absolute error, and the bias with its limits of agreement.",
            ),
            fails=lambda declared: declared.reports_any(_CORRELATIONS) and not declared.reports_any(_ERRORS),
            minor_beside_unlisted_metric=True,
        ),
        Check(
            "NO_LIMITS_OF_AGREEMENT",
            Rule(
                MINOR,
                "metrics",
                "The error is reported without limits of agreement.",
                "An average error shows neither a systematic shift nor how wrong a single prediction can be.",
                "Add the bias and the 95% limits of agreement, with a Bland-Altman plot.",
            ),
            fails=lambda declared: declared.reports_any(_ERRORS) and "limits_of_agreement" not in declared.metrics,
        ),
    ),
    own_metrics=("bias", "limits_of_agreement", "within_tolerance", "ccc", "icc", *_CORRELATIONS),
    own_synonyms={
        **dict.fromkeys(("loa", "loa_lower", "loa_upper", "bland_altman"), "limits_of_agreement"),
        "within": "within_tolerance",
        "mean_absolute_error": "mae",
        "mean_difference": "bias",
        "r_squared": "r2",
        "pearson_r": "pearson",
        "spearman_rho": "spearman",
    },
    own_phrases={
        "limits_of_agreement": r"limits? of agreement|loas?|bland (?:and )?altman(?:'s)? limits",
        "ccc": r"ccc|concordance correlation",
        "icc": r"iccs?|intra ?class correlation",
        "pearson": r"pearson(?:'s)?(?: correlation)?|(?-i:r)(?= ?= ?\d*\.\d)",
        "spearman": r"spearman(?:'s)?(?: rank)?(?: correlation)?",
        "r2": r"r ?\^?[2²]|r squared|coefficient of determination",
        "correlation": r"correlat(?:ions?|ed)",
        "bias": r"mean (?:bias|difference|signed error)|bias(?= ?(?:of|was|=|:) ?[+\u2212]? ?\d)",
        "mae": r"mean absolute (?:difference|deviation)",
        "within_tolerance": r"within (?:(?:a|the) )?tolerance"
        r"|(?:predictions|estimates|cases) (?:were|was|fell|lay) within(?= ±? ?\d)",
    },
)
CODES = MANIFEST_RULES.codes
