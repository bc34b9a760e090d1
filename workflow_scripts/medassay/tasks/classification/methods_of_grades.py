"""The sentences of the Methods that are particular to ordered grades."""

from medassay.phrases import series
from medassay.report.results import Results
from medassay.tasks.classification.grades import cut_points_of


def cut_points(results: Results) -> list[str]:
    """Returns how each model with `scores: grade` came by its predicted grades."""
    assert results.cohort
    found = []
    for measured in results.measured:
        if measured.model.scores == "grade":
            points = cut_points_of(measured.model, results.settings, results.cohort.reference["targets"])
            found.append(
                f"Model {measured.name} gave one number per case, which was cut at "
                f"{series([f'{point:.10g}' for point in points])} to give the predicted grade."
            )
    return found


def statements(results: Results) -> list[str]:
    """Returns how kappa, and the results for each grade or higher, were computed."""
    if results.settings.task != "ordinal":
        return []
    kinds = {measured.model.scores for measured in results.measured}
    found = ["A number on a cut point was given the higher grade."] if "grade" in kinds else []
    found += [
        "Quadratic-weighted kappa was Cohen's kappa between the predicted and the reference grade, with each "
        "disagreement weighted by the square of the number of steps between the two grades.",
        f"For each grade but the lowest, the {results.unit}s with that grade or a higher one were also compared with "
        f"all others, and a {results.unit} was classified as positive if the predicted grade was at least that grade.",
    ]
    scores = []
    if results.settings.options.get("aggregate") == "vote" and kinds != {"call"}:
        scores.append("the proportion of votes for that grade and the higher ones")
    else:
        if kinds & {"probability", "logit"}:
            scores.append("the sum of the probabilities of that grade and the higher ones")
        if "grade" in kinds:
            scores.append("the number that the model gave")
    if scores:
        found.append(f"The score for the AUROC and AUPRC of these comparisons was {', or '.join(scores)}.")
    return found
