"""The config's criteria, resolved to the rows of results that they are about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from medassay.analyses.release.options import CriterionKeys, Release
from medassay.cohort.cohort import Cohort, split_names
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.headline import find_metric, metric_named
from medassay.evaluation.pairing import Key, Side
from medassay.evaluation.task import Task
from medassay.formats.values import word_key
from medassay.options.types import as_list
from medassay.phrases import quoted, suggestion
from medassay.settings import Assessment
from medassay.stats.estimates import Estimate
from medassay.stats.labels import FOLD_MEAN, FOLD_SD
from medassay.stats.metric import Metric

EACH = "each"
_COMPANION_MARGIN = 0.05  # where the stated one is 0, or in another unit than a share
_SUMMARY_TARGETS = ("macro", "micro", "pairwise", "obuchowski", "all")
_CONTRAST = " minus "  # joins the two targets of a row that is itself a difference, as between two arms


@dataclass(frozen=True)
class Criterion:
    """One figure, and the loss in it that can be tolerated."""

    cohort: str
    subgroup: str
    target: str
    definition: Metric
    margin: float
    expected_gain: float = 0.0  # the true gain that the number of patients needed assumes

    @property
    def key(self) -> Key:
        return self.cohort, self.subgroup, self.target, self.definition.name

    @property
    def sign(self) -> int:
        """1 where higher is better, and -1 where lower is."""
        return self.definition.direction


def read_criteria(
    release: Release,
    headline: tuple[str, str],
    cohort: Cohort,
    settings: Assessment,
    estimates: Sequence[Estimate],
) -> list[Criterion]:
    """Returns a criterion for each row that the config names. Where it names one twice, the smaller margin holds.

    Args:
        headline: The target and the metric that a criterion is about unless it says otherwise.
        estimates: Those of all models, so that a name which none has is told from a value that one lacks.

    Raises:
        InputError: With every criterion that names no result, or could decide nothing.
    """
    blocks: dict[tuple[str, ...], CriterionKeys] = {}
    if release.margin is not None:
        blocks["release",] = release
    for number, keys in enumerate(release.criteria):
        blocks["release", "criteria", str(number)] = keys

    problems, criteria = Problems(), dict[Key, Criterion]()
    for path, block in blocks.items():
        with problems.gathering():
            for criterion in _Reader(path, block, cohort, settings, estimates).criteria(headline):
                earlier = criteria.get(criterion.key)
                if earlier is None or criterion.margin < earlier.margin:
                    criteria[criterion.key] = criterion
    problems.raise_any()
    return list(criteria.values())


def with_companions(criteria: Sequence[Criterion], task: Task, baseline: Side, candidate: Side) -> list[Criterion]:
    """Adds the criteria that the task implies, where either model has such errors and the config states none.

    One on a structure that no reference has gives way to its companion, since nothing else can be measured of it.
    """
    by_key = {criterion.key: criterion for criterion in criteria}
    for criterion in criteria:
        companion = _companion_of(criterion, task, (baseline, candidate))
        if companion is None:
            continue
        by_key.setdefault(companion.key, companion)
        row = baseline.estimates.get(criterion.key)
        if row and row.n_events == 0:
            del by_key[criterion.key]
    return list(by_key.values())


def _companion_of(criterion: Criterion, task: Task, sides: Sequence[Side]) -> Criterion | None:
    metric = task.companion(criterion.definition.name)
    if metric is None:
        return None
    margin = _COMPANION_MARGIN
    if criterion.definition.distance_of or (criterion.margin and criterion.definition.highest == 1):
        margin = criterion.margin
    for side in sides:
        row = side.estimates.get((criterion.cohort, criterion.subgroup, criterion.target, metric))
        if row and row.estimate:
            return Criterion(row.cohort, row.subgroup, row.target, row.definition, margin)
    return None


@dataclass(frozen=True)
class _Reader:
    """Reads one block of keys, which may stand for several criteria."""

    path: tuple[str, ...]  # of the block, within its assessment
    keys: CriterionKeys
    cohort: Cohort
    settings: Assessment
    estimates: Sequence[Estimate]

    def criteria(self, headline: tuple[str, str]) -> Iterator[Criterion]:
        split = self._split()
        rows = [row for row in self.estimates if row.cohort == split]
        definition = self._metric(rows, headline)
        margin = self._margin(definition)
        rows = [row for row in rows if row.metric == definition.name]
        summary = find_metric(definition.name, headline, rows)
        for subgroup in self._subgroups(rows):
            for target in self._targets(rows, summary[0] if summary else EACH):
                yield Criterion(split, subgroup, target, definition, margin, self.keys.expected_gain)

    def _split(self) -> str:
        split = split_names(self.settings).name(self.keys.cohort or self.cohort.evaluate_on[0])
        return self._one_of("cohort", split, self.cohort.evaluate_on, code="UNKNOWN_SPLIT")

    def _metric(self, rows: Sequence[Estimate], headline: tuple[str, str]) -> Metric:
        # The headline's metric may have been measured on another split only.
        definitions = {row.metric: row.definition for row in self.estimates}
        stated = self.keys.metric or headline[1]
        name = metric_named(stated, headline, rows)
        if name not in definitions:
            name = self._one_of("metric", stated, [row.metric for row in rows if row.definition.better])
        if definitions[name].ideal is not None:
            name = definitions[name].distance().name
        if definitions[name].distance_of and FOLD_MEAN in as_list(self.keys.subgroup):
            cause = f"{stated} can be too high in one fold and too low in another, and the mean of the folds hides that"
            remedy = "Name the folds one by one, as in `subgroup: fold=0`, or use a measure of error."
            raise self._refuse("subgroup", cause, remedy, code="INVALID_SETTING")
        if definitions[name].better is None:
            cause = f"neither a higher nor a lower {name} is better, so it cannot decide a release"
            raise self._refuse("metric", cause, "Name another metric, such as `brier`.", code="INVALID_SETTING")
        return definitions[name]

    def _margin(self, definition: Metric) -> float:
        margin, lowest, highest = self.keys.margin, definition.lowest, definition.highest
        assert margin is not None
        if highest == 1:  # kappa and SSIM can fall below 0, but a model is of no use long before that
            lowest, remedy = 0, "Write 2 percentage points as 0.02."
        else:
            remedy = "Give a smaller margin, in the unit of the metric."
        if lowest is not None and highest is not None and margin >= highest - lowest:
            cause = (
                f"{definition.name} ranges from {lowest:g} to {highest:g}, so a margin of {margin:g} would accept any "
                "model"
            )
            raise self._refuse("margin", cause, remedy, code="OUT_OF_RANGE")
        return margin

    def _targets(self, rows: Sequence[Estimate], default: str) -> list[str]:
        known = list(dict.fromkeys(row.target for row in rows if _CONTRAST not in row.target))
        stated = self.keys.targets or default
        if stated == EACH and EACH not in known:
            # A grade or higher, such as `>=2`, is a criterion only where it is named.
            summaries = {*_SUMMARY_TARGETS, *(f">={target}" for target in known)}
            return [target for target in known if target not in summaries] or known
        return [self._one_of("targets", target, known, code="UNKNOWN_CLASS") for target in as_list(stated)]

    def _subgroups(self, rows: Sequence[Estimate]) -> list[str]:
        """Returns the subgroup that is named, or every level of a factor that is named alone."""
        stated_factor, equals, stated_level = self.keys.subgroup.partition("=")
        for name, factor in self.cohort.factors.items():
            if factor.is_identifying and word_key(name) == word_key(stated_factor):
                cause, remedy = f"{name!r} identifies patients", "Name a subgroup that contains many patients."
                raise self._refuse("subgroup", cause, remedy, code="INVALID_SETTING")
        if word_key(self.keys.subgroup) == FOLD_SD:
            cause, remedy = "the SD between the folds has no interval to judge", f"Use `all`, `fold` or `{FOLD_MEAN}`."
            raise self._refuse("subgroup", cause, remedy, code="INVALID_SETTING")
        known = list(dict.fromkeys(row.subgroup for row in rows if row.subgroup != FOLD_SD))
        if levels := [subgroup for subgroup in known if _is_level_of(subgroup, self.keys.subgroup)]:
            return levels
        return [self._one_of("subgroup", f"{stated_factor.strip()}{equals}{stated_level.strip()}", known)]

    def _one_of(self, key: str, stated: str, known: Sequence[str], *, code: str = "INVALID_SETTING") -> str:
        """Returns the known name that the config's word stands for, however it is capitalised or spaced."""
        for name in known:
            if word_key(name) == word_key(stated):
                return name
        remedy = f"{suggestion(stated, known)}Use one of {quoted(known, most=30)}."
        raise self._refuse(key, f"no result has {stated!r}", remedy, code=code)

    def _refuse(self, key: str, cause: str, remedy: str, *, code: str) -> InputError:
        where = self.settings.key(*self.path, key)
        return InputError(Problem(self.settings.config_file, where, cause, remedy, code=code))


def _is_level_of(subgroup: str, factor: str) -> bool:
    name, equals, _ = subgroup.partition("=")
    return bool(equals) and word_key(name) == word_key(factor)
