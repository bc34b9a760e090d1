"""The report's section on conformal intervals around a predicted number, and its sentences in the Methods."""

from medassay.analyses.uncertainty import methods
from medassay.analyses.uncertainty.options import Uncertainty
from medassay.analyses.uncertainty.report_tables import where
from medassay.analyses.uncertainty.result import ALL_CLASSES
from medassay.report.blocks import Block, Folded
from medassay.report.results import Results
from medassay.report.tables import estimate_table
from medassay.stats.labels import subgroup_name

_COVERAGES = {"coverage": "Coverage", "patient_coverage": "Coverage, averaged per patient"}
MARGIN = "interval_margin"


def blocks(results: Results, options: Uncertainty) -> list[Block]:
    if not options.conformal:
        return []
    split, unit = results.first_split, results.definition(MARGIN).unit
    caption = (
        f"Conformal intervals {where(results)}. Each case is given the range of its prediction ± the margin, and "
        "coverage is the proportion of ranges that contain the reference value. The margin was calibrated on the "
        f"{methods.tuning_set(results)} to reach a coverage of {methods.percentage(options.conformal.coverage)}. The "
        "coverage shown is measured, and is not guaranteed. All cases have the same margin, so those with larger "
        "errors are covered less often."
    )
    columns = {**_COVERAGES, MARGIN: f"Margin ({unit})" if unit else "Margin"}
    rows = [([model.name], model.find_each(split, ALL_CLASSES, columns)) for model in results.measured]
    overall = estimate_table(caption, ["Model"], rows, headings=list(columns.values()))

    subgroups = dict.fromkeys(row.subgroup for row in results.estimates_on(split) if row.subgroup != "all")
    rows = [
        ([subgroup_name(subgroup), model.name], model.find_each(split, ALL_CLASSES, _COVERAGES, subgroup))
        for subgroup in subgroups
        for model in results.measured
    ]
    title = "Coverage by subgroup"
    headings = list(_COVERAGES.values())
    by_subgroup = estimate_table(f"{title} {where(results)}.", ["Subgroup", "Model"], rows, headings=headings)
    return [overall, Folded(title, [by_subgroup])] if by_subgroup.rows else [overall]


def statements(results: Results, options: Uncertainty) -> list[str]:
    """Returns the sentences of the Methods."""
    if not options.conformal:
        return []
    coverage = options.conformal.coverage
    return [
        f"Split conformal prediction intervals (Lei et al. 2018) were calibrated on the {methods.tuning_set(results)} "
        f"with MAPIE, to a target coverage of {methods.percentage(coverage)}.",
        f"One case was drawn at random from each calibration patient (random seed {results.bootstrap.seed}).",
        f"Of the n absolute errors of these cases, the margin was the k-th smallest, where k was {coverage:g}(n + 1) "
        "rounded up. Each interval was the prediction ± this margin, which was held fixed in every evaluated set and "
        "bootstrap resample.",
        "To test for a coverage below the target, the sum of the patients' mean coverages was compared with the "
        "beta-binomial distribution expected of valid conformal intervals (Vovk 2012). The test was one-sided at the "
        "5% level, with Holm's correction over the evaluated sets.",
        *methods.on_coverage_by_case(results),
    ]
