"""The verdicts on a reader study."""

from medassay.verdicts import MAJOR, MINOR, Claim

GATE = "readers"
RULES = {  # each code's severity, why it matters and what to do
    "NOT_SHOWN_AS_GOOD": (
        MINOR,
        "Finding no difference does not show that there is none. The confidence interval must rule out the loss.",
        "Do not claim that it is as good. If the interval is merely too wide, add readers or patients.",
    ),
    "READER_MADE_REFERENCE": (
        MINOR,
        "Readers look better than they are against a reference standard that they helped to make.",
        "Compare the model with readers who had no part in the reference standard.",
    ),
    "REFERENCE_FOLLOWS_READERS": (
        MINOR,
        "If the reference standard was made from these ratings, the readers look better than they are.",
        "List any reader who helped to make it in `readers.made_reference`.",
    ),
    "FEW_READERS": (
        MINOR,
        "So few readers say little about how other readers would do.",
        "Add readers. Until then, claim the result only for those who took part.",
    ),
    "FEW_PATIENTS_READ": (
        MINOR,
        "With so few patients, the confidence intervals may be far too narrow, however many cases each patient has.",
        "Add patients. More cases from the same patients, or more readers, do not make up for them.",
    ),
    "NOT_FULLY_CROSSED": (
        MINOR,
        "Readers who read different cases cannot be compared one with another. Their mean is fair only if the cases "
        "were shared out by chance.",
        "Say in the paper how the cases were assigned to the readers, and why any rating is missing.",
    ),
    "NO_READER_SPREAD": (
        MINOR,
        "The variation between readers cannot be estimated, so nothing can be said of other readers.",
        "Check that each reader's ratings are their own, and not a copy.",
    ),
    "IDENTICAL_MASKS": (
        MINOR,
        "A mask that was copied, or accepted without a change, agrees far better than one that was drawn apart.",
        "Check that each reader drew without seeing another reader's mask or the model's.",
    ),
    "READER_BELOW_CHANCE": (
        MAJOR,
        "A reversed scale makes the readers look worse than they are, which flatters whatever they are compared with.",
        "Check that a higher rating, or a call of 1, stands for a positive case, for every reader and arm.",
    ),
    "CODE_AMONG_RATINGS": (
        MAJOR,
        "It was analysed as a real rating, which makes the readers look worse than they are.",
        "Leave the cell blank where a case was not read. If it is a real rating, list the `scale` or waive this check.",
    ),
    "UNLIKE_SCALES": (
        MINOR,
        "If they used different scales or units, their agreement is too low, and one threshold cannot suit both.",
        "Put every reader's ratings on one scale, in every arm.",
    ),
    "COARSE_RATINGS": (
        MINOR,
        "An ROC curve through a few points has less area than a smooth one through the same points, which favours "
        "the side with the finer scale.",
        "Also compare sensitivity and specificity, with a threshold for each side.",
    ),
    "MODEL_NOT_COMPARED": (
        MINOR,
        "A reader who gives calls has one operating point, which cannot fairly be compared with an AUROC.",
        "Give the model a `threshold` that was fixed beforehand, and the readers one if they give scores.",
    ),
    "CASES_NOT_RATED": (
        MINOR,
        "If these cases are not a random sample, the comparison may not hold for the others.",
        "Say in the paper how the cases for the readers were chosen.",
    ),
    "RATINGS_NOT_USED": (
        MINOR,
        "Those rows are of cases in other data sets, or of cases that were left out for an unsure label.",
        "To analyse the readings of another data set, evaluate it in an assessment of its own.",
    ),
    "COLUMNS_NOT_READERS": (
        MINOR,
        "If one of them holds a reader's ratings, that reader is missing from the results.",
        "List every reader's column in `readers.names`.",
    ),
}
CODES = tuple(RULES)
# These can make a comparison look better than it is.
FLATTERING = (
    "UNLIKE_SCALES",
    "FEW_READERS",
    "FEW_PATIENTS_READ",
    "READER_BELOW_CHANCE",
    "COARSE_RATINGS",
    "MODEL_NOT_COMPARED",
)
UNMET_GOALS = ("NOT_SHOWN_AS_GOOD", "MODEL_NOT_COMPARED")  # with `enforce` they block a run whose numbers are valid


def reader_claim(code: str, where: str, finding: str, *, blocks: bool = False) -> Claim:
    """Returns the verdict of that code. `where` is the file or the key that the finding is about."""
    severity, why, remedy = RULES[code]
    return Claim(code, MAJOR if blocks else severity, where, finding, why, remedy)
