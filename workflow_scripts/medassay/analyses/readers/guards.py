"""What can make a reader study's numbers mislead, each as a finding."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from medassay.analyses.readers.design import Design
from medassay.analyses.readers.gate import reader_claim
from medassay.analyses.readers.performance import FEWEST_FOR_A_VERDICT, Contrast
from medassay.analyses.readers.result import MEAN, Difference, Row
from medassay.analyses.readers.study import LONE_ARM, Panel, Ratings, ReaderStudy
from medassay.options.types import as_list
from medassay.phrases import count, listing, series
from medassay.stats.arrays import Bools, Floats
from medassay.stats.multireader import changes
from medassay.stats.multireader_figures import Figure
from medassay.verdicts import Claim

WHY_NOT_COMPARED = "one side gives only calls and the other has no threshold"
ENOUGH_READERS, ENOUGH_PATIENTS = 5, 20
_FEWEST_TO_DOUBT = 30  # cases; a good reader may well be right in fewer
_WELL_UNDER_CHANCE = 0.4
_ROUNDING = 1e-9
_FEWEST_ROUNDED = 10  # cases; in fewer, the readers' mean may round to the reference value by chance
_MOST_DECIMALS = 6


def averaged_into_the_reference(ratings: Ratings, truth: Floats) -> list[int]:
    """Returns every reader if the reference value is their mean in some arm, which no chance would bring about."""
    if ratings.kind != "number" or np.ptp(truth) == 0:
        return []
    for values in ratings.values[..., 0]:
        is_rated = np.asarray(~np.isnan(values).all(axis=0))
        if is_rated.any() and _is_their_mean(truth[is_rated, 0], values[:, is_rated]):
            return np.flatnonzero(~np.isnan(values).all(axis=1)).tolist()
    return []


def _is_their_mean(truth: Floats, by_reader: Floats) -> bool:
    """The mean may have been rounded, if so finely that independent readers would seldom come that close."""
    mean = np.nanmean(by_reader, axis=0)
    if np.allclose(mean, truth, rtol=_ROUNDING):
        return True
    decimals = next((n for n in range(_MOST_DECIMALS) if (truth.round(n) == truth).all()), _MOST_DECIMALS)
    rounding = 0.5 * 10.0**-decimals + _ROUNDING
    error_of_the_mean = np.sqrt(np.nanvar(by_reader, axis=0).mean() / len(by_reader))
    return bool(len(truth) >= _FEWEST_ROUNDED and np.abs(mean - truth).max() <= rounding <= error_of_the_mean / 2)


def made_reference(panel: Panel, makers: Sequence[int], study: ReaderStudy) -> Iterator[Claim]:
    if not makers:
        return
    names = listing(panel.readers[reader] for reader in makers)
    if len(as_list(study.options.made_reference)) >= len(makers):
        finding = f"The reference standard was made with the help of {names}."
    else:
        finding = f"The reference value of every case is the mean rating of {names}."
    if len(makers) == len(panel.readers):
        finding += " No other reader is left to compare with it, so only the readers' agreement is given."
    else:
        finding += " Only the other readers were compared with it."
    yield reader_claim("READER_MADE_REFERENCE", panel.path, finding)


def reference_follows_readers(ratings: Ratings, truth: Floats, readers: Sequence[int]) -> Iterator[Claim]:
    """Looks for a reader, or a majority of the readers, who never differs from the reference standard."""
    answers = ratings.calls if ratings.kind == "score" else ratings.values
    if answers is None or np.nanmin(truth) == np.nanmax(truth):
        return
    panel, is_counted = ratings.panel, ~np.isnan(answers) & ~np.isnan(truth)
    is_right = is_counted & (answers == truth)

    def never_fails(passes: Bools, counted: Bools) -> bool:
        return bool(counted.any(axis=1).sum() >= _FEWEST_TO_DOUBT and passes[counted].all())

    arms = range(len(panel.arms))
    faultless = [r for r in readers if any(never_fails(is_right[arm, r], is_counted[arm, r]) for arm in arms)]
    n_right, n_counted = is_right[:, readers].sum(axis=1), is_counted[:, readers].sum(axis=1)
    if faultless:
        finding = f"Every answer of {listing(panel.readers[r] for r in faultless)} equals the reference standard."
    elif any(never_fails(2 * n_right[arm] > n_counted[arm], n_counted[arm] > 2) for arm in arms):
        finding = "In every case, the reference standard equals the answer of the majority of the readers."
    else:
        return
    yield reader_claim("REFERENCE_FOLLOWS_READERS", panel.path, finding)


def unread_cases(panel: Panel) -> Iterator[Claim]:
    """For a study of agreement alone, in which a misspelt name would otherwise pass for one more reader."""
    n_read = panel.was_read.sum(axis=(0, 2))
    if not panel.was_read.all():
        fewest = int(n_read.argmin())
        finding = (
            f"Not every reader rated every case. The fewest ratings are those of {panel.readers[fewest]}: "
            f"{n_read[fewest]:,} of {panel.was_read[:, fewest].size:,}."
        )
        yield reader_claim("NOT_FULLY_CROSSED", panel.path, finding)


def few_readers(panel: Panel, design: Design) -> Iterator[Claim]:
    if len(design.readers) == 1:
        finding = "Only one reader was assessed, so no result holds for readers in general."
        yield reader_claim("FEW_READERS", panel.path, finding)
    elif len(design.readers) < ENOUGH_READERS:
        yield reader_claim("FEW_READERS", panel.path, f"Only {len(design.readers)} readers were assessed.")


def few_patients(panel: Panel, n_fewest_by_target: dict[str, int], study: ReaderStudy) -> Iterator[Claim]:
    """`n_fewest_by_target` is empty where nothing is compared with a reference standard."""
    small = {target: n for target, n in n_fewest_by_target.items() if n < ENOUGH_PATIENTS}
    if panel.n_patients < ENOUGH_PATIENTS:
        finding = f"The {count(len(panel.cases), 'case')} of the reader study come from only "
        finding += f"{count(panel.n_patients, 'patient')}."
        if len(panel.cases) == panel.n_patients:
            finding = f"The reader study has only {count(panel.n_patients, 'patient')}."
    elif len(n_fewest_by_target) == 1 and small:
        finding = f"The rarer class of the reader study has only {count(min(small.values()), 'patient')}."
    elif small:
        sizes = listing(f"{study.cohort.name_of(target)} ({n})" for target, n in small.items())
        finding = f"In the reader study, few patients are positive, or few negative, for {sizes}."
    else:
        return
    if small and min(small.values()) < FEWEST_FOR_A_VERDICT:
        finding += f" With fewer than {FEWEST_FOR_A_VERDICT}, a comparison gets no verdict."
    yield reader_claim("FEW_PATIENTS_READ", panel.path, finding)


def no_spread(panel: Panel, by_arm: Sequence[Sequence[Figure]], contrasts: Sequence[Contrast]) -> Iterator[Claim]:
    """`by_arm` holds the readers' figures of every metric and arm."""

    def are_alike(figures: Sequence[Figure]) -> bool:
        return len(figures) > 1 and bool(np.ptp([figure.value for figure in figures]) < _ROUNDING / 1000)

    alike = [own for own in contrasts if own.is_primary and are_alike(changes(own.before, own.after))]
    if alike:
        metrics = series(list(dict.fromkeys(contrast.merit.metric.label for contrast in alike)))
        finding = (
            f"For {listing(dict.fromkeys(contrast.candidate for contrast in alike))}, the difference in {metrics} is "
            "exactly the same for every reader, so it has no confidence interval."
        )
        yield reader_claim("NO_READER_SPREAD", panel.path, finding)
    elif all(map(are_alike, by_arm)):
        yield reader_claim("NO_READER_SPREAD", panel.path, "Every reader has exactly the same results.")


def below_chance(panel: Panel, rows: Sequence[Row]) -> Iterator[Claim]:
    """Calls are looked at too, since a column of calls may be reversed while the scores beside it are not."""
    of_readers = {(row.arm, row.reader, row.target, row.metric): row for row in rows if row.reader != MEAN}
    by_area, by_calls = [], []
    for (arm, reader, target, metric), row in of_readers.items():
        name = panel.name_of(panel.arms.index(arm), panel.readers.index(reader))
        if metric == "auroc" and row.estimate is not None:
            if row.estimate < _WELL_UNDER_CHANCE and _is_surely_under_chance(row, panel):
                by_area.append(name)
        elif metric == "sensitivity":
            highest = row.ci_high, of_readers[arm, reader, target, "specificity"].ci_high
            if None not in highest and sum(filter(None, highest)) < 1:  # guessing gives a sum of 1
                by_calls.append(name)
    if by_area:
        finding = f"The AUROC of {listing(dict.fromkeys(by_area))} is well under 0.5, which is worse than chance."
    elif by_calls:
        finding = f"The calls of {listing(dict.fromkeys(by_calls))} are clearly worse than chance."
    else:
        return
    yield reader_claim("READER_BELOW_CHANCE", panel.path, finding)


def _is_surely_under_chance(row: Row, panel: Panel) -> bool:
    if row.ci_high is None:  # as for an AUROC of 0
        return not row.estimate and panel.n_patients >= ENOUGH_PATIENTS
    return row.ci_high < 0.5


def not_compared(rows: Sequence[Difference], targets: Collection[str], study: ReaderStudy) -> Iterator[Claim]:
    """A model needs a primary comparison for the whole task, or else one for each of the `targets`."""
    lacking = []
    for name in study.models:
        compared = {row.target for row in rows if row.is_primary and row.candidate == name}
        if not compared:
            lacking.append(name)
        elif "all" not in compared:
            lacking += [f"{name} for {study.cohort.name_of(target)}" for target in targets if target not in compared]
    if lacking:
        finding = f"The readers were not compared with {listing(lacking)}, because {WHY_NOT_COMPARED}."
        where = study.settings.key("threshold")
        yield reader_claim("MODEL_NOT_COMPARED", where, finding, blocks=study.options.enforce)


def unmet_goal(rows: Sequence[Difference], study: ReaderStudy) -> Iterator[Claim]:
    """A `margin` or `enforce` states a goal. Every primary comparison must meet it, and there must be one."""
    options = study.options
    if not (options.margin or options.enforce):
        return
    primary = [row for row in rows if row.is_primary]
    goal = f"non-inferior at the margin of {options.margin:g}" if options.margin else "superior"
    if not primary:
        finding = f"Nothing was compared with the readers, so nothing was shown to be {goal}."
    elif unmet := list(dict.fromkeys(row.candidate for row in primary if not row.is_met)):
        baseline = "the readers" if primary[0].baseline == LONE_ARM else f"arm “{primary[0].baseline}”"
        names = listing(name if name in study.models else f"arm “{name}”" for name in unmet)
        finding = f"Compared with {baseline}, {names} {'was' if len(unmet) == 1 else 'were'} not shown to be {goal}."
    else:
        return
    where = study.settings.key("readers", "margin" if options.margin else "enforce")
    yield reader_claim("NOT_SHOWN_AS_GOOD", where, finding, blocks=options.enforce)
