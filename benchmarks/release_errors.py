"""How often a release verdict is wrong, on simulated studies whose true difference is known.

Each study goes through the product's own bootstrap, allowance for rare failures and verdict. The methods were chosen
on other draws from the family in `release_kinds.py` than the default seed gives. A number on the command line is
taken as the seed of a further draw.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import ndtr, ndtri

from medassay.analyses.release.budget import Account, at_error_rate
from medassay.analyses.release.criteria import Criterion
from medassay.analyses.release.differences import Difference, with_interval
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.options import Release
from medassay.analyses.release.remarks import unbounded_loss
from medassay.analyses.release.resolution import (
    Allowance,
    allowance_without_a_worst_value,
    cost_of_a_failure,
    effective_patients,
)
from medassay.analyses.release.verdict import judge
from medassay.settings import Bootstrap
from medassay.stats import bootstrap
from medassay.stats.arrays import Floats, Weights
from medassay.stats.distance_spread import DistanceSpread
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from release_kinds import (
    DESIGNS,
    FAILURES,
    KINDS,
    MANY_CASES,
    N_IN_POPULATION,
    NO_LOSS,
    ONE_CASE,
    SMALL_LOSS,
    Kind,
    Population,
)

RESAMPLES, MARGIN, DICE = 500, 0.02, 0.9
# All that a verdict asks of Dice and of the AUROC is their range, and which way they are better.
SHARE = Metric(name="share", label="Share", better="higher", lowest=0, highest=1)
Simulation = Callable[[np.random.Generator], list[Evidence]]


@lru_cache(maxsize=8)
def _weights(n_patients: int, n_resamples: int = RESAMPLES) -> Weights:
    """Everyone once, then the resamples, then the jackknife."""
    blocks = (*bootstrap.draw_weights(n_patients, Bootstrap(n_resamples)), *bootstrap.leave_groups_out(n_patients))
    return np.hstack([bootstrap.everyone_once(n_patients), *blocks])


def _evidence(baseline: Floats, candidate: Floats, margin: float, n_behind: int) -> Evidence:
    criterion, gaps = Criterion("test", "all", "all", SHARE, margin), candidate - baseline
    spread = Spread(float(gaps[0]), gaps[1:], RESAMPLES)
    row = with_interval(Difference("old", "new", "test", "all", "all", SHARE, spread.point), spread, 0.95)
    return Evidence(criterion, row, spread, n_behind, 3 * cost_of_a_failure(SHARE, candidate[0]) / n_behind)


def dice(rng: np.random.Generator, n_patients: int, noise: float, failures: float, margin: float) -> list[Evidence]:
    """The paired differences have the SD `noise`, and the candidate scores 0 in that share of `failures`."""
    weights, level = _weights(n_patients), DICE + rng.normal(0, 0.02, n_patients)
    half_gaps = rng.normal(0, noise / 2, n_patients)
    candidate = np.where(rng.random(n_patients) < failures, 0, level + half_gaps)
    old, new = (values @ weights / weights.sum(axis=0) for values in (level - half_gaps, candidate))
    return [_evidence(old, new, margin, n_patients)]


def auroc(rng: np.random.Generator, n_positive: int, n_classes: int, *, by_failures: bool) -> list[Evidence]:
    """Each class loses its margin: by positives that score like negatives, or by a shift of all positives."""
    n_patients, start = 5 * n_positive, 0.98 if by_failures else 0.85
    positive, weights = np.arange(n_patients) < n_positive, _weights(n_patients)
    shift, lower_shift = np.sqrt(2) * ndtri([start, start - MARGIN])
    failures = MARGIN / (ndtr(shift / np.sqrt(2)) - 0.5)
    evidence = []
    for _ in range(n_classes):
        shared, first, second = rng.normal(size=(3, n_patients))
        shifts = np.where(rng.random(n_patients) < failures, 0, shift) if by_failures else lower_shift
        scores = (
            gain * positive + 0.98**0.5 * shared + 0.02**0.5 * noise
            for gain, noise in ((shift, first), (shifts, second))
        )
        old, new = (Ranking(values, positive, np.arange(n_patients)).areas(weights)[0] for values in scores)
        evidence.append(_evidence(old, new, MARGIN, n_positive))
    return evidence


@dataclass(frozen=True)
class Setting:
    name: str
    simulate: Simulation
    verdict: str
    at_most: float = 0.05
    at_least: float = 0.0


def _rare_dice(n_patients: int, noise: float) -> Setting:
    simulate = partial(dice, n_patients=n_patients, noise=noise, failures=MARGIN / DICE, margin=MARGIN)
    return Setting(f"Dice, rare failures, {n_patients} patients, SD {noise}", simulate, "replace")


def _rare_auroc(n_positive: int) -> Setting:
    simulate = partial(auroc, n_positive=n_positive, n_classes=1, by_failures=True)
    return Setting(f"AUROC, rare failures, {n_positive} positives", simulate, "replace")


SETTINGS = [
    *(_rare_dice(n_patients, noise) for n_patients in (30, 60, 100, 150, 200, 300) for noise in (0.01, 0.05)),
    *map(_rare_auroc, (50, 150, 300)),
    Setting(
        "AUROC, 14 classes, 100 positives", partial(auroc, n_positive=100, n_classes=14, by_failures=False), "keep"
    ),
    Setting(
        "Dice, an equal candidate, 300 patients, SD 0.1, margin 0.03",
        partial(dice, n_patients=300, noise=0.1, failures=0, margin=0.03),
        "replace",
        at_most=1,
        at_least=0.8,
    ),
]


def rate(setting: Setting, n_studies: int) -> float:
    rng = np.random.default_rng(0)
    verdicts = [judge(setting.simulate(rng), 0.95)[0].verdict for _ in range(n_studies)]
    return verdicts.count(setting.verdict) / n_studies


class Studies:
    """The studies of one kind of metric in one random setting."""

    def __init__(self, rng: np.random.Generator, kind: Kind, design: str, loss: str) -> None:
        self._rng, self._kind, self.people = rng, kind, Population(rng, design, loss)
        self._truth, *self._outputs = kind.outputs(self.people)

    def true_loss(self) -> float:
        everyone = bootstrap.everyone_once(N_IN_POPULATION)
        old, new = (self._kind.measure(self._truth, own, self.people.patients, everyone)[0] for own in self._outputs)
        definition = self._kind.definition
        return float(abs(new) - abs(old) if definition.distance_of else definition.direction * (old - new))

    def draw(self, n_patients: int, margin: float) -> Evidence:
        kind, definition = self._kind, self._kind.definition
        rows, patients = self.people.study(self._rng, n_patients)
        measured = (kind.measure(self._truth[rows], own[rows], patients, _weights(n_patients)) for own in self._outputs)
        old, new = (Spread(float(values[0]), values[1:], RESAMPLES) for values in measured)
        spread = Spread(new.point - old.point, new.replicates - old.replicates, RESAMPLES)
        if definition.distance_of:
            spread = DistanceSpread.between(new, old)
        figure = "test", "all", "all", definition
        row = with_interval(Difference("old", "new", *figure, spread.point), spread, 0.95)
        allowance = allowance_without_a_worst_value(definition, new, n_patients)
        if cost := cost_of_a_failure(definition, new.point):
            n_behind = min(map(effective_patients, kind.sides(self._truth[rows], patients)))
            allowance = Allowance(cost, "worst_value", max(1, n_behind), "everyone", 1)
        loss = allowance.loss if allowance else 0
        return Evidence(Criterion(*figure, margin), row, spread, n_patients, loss, allowance=allowance)


def false_replacements(
    rng: np.random.Generator, kind: Kind, design: str, loss: str, n_settings: int, n_studies: int
) -> tuple[float, float]:
    """Returns the share of `replace` where the margin is the true loss, and the share that carries no caution."""
    outcomes: list[tuple[bool, bool]] = []
    while len(outcomes) < n_settings * n_studies:
        studies = Studies(rng, kind, design, loss)
        margin = studies.true_loss()
        if margin <= 0:  # a margin cannot be negative
            continue
        for _ in range(n_studies):
            evidence = studies.draw(studies.people.n_studied, margin)
            is_replaced = judge([evidence], 0.95)[0].verdict == "replace"
            outcomes.append((is_replaced, is_replaced and not unbounded_loss([evidence])))
    in_all, without_caution = np.mean(outcomes, axis=0)
    return in_all, without_caution


def power_of_the_size(rng: np.random.Generator, kind: Kind, n_settings: int, n_pilots: int) -> float:
    """Returns how often equal models meet the criterion in a study of the size that a pilot of 60 patients advised."""
    verdicts = []
    for number in range(n_settings):
        studies = Studies(rng, kind, (ONE_CASE, MANY_CASES)[number % 2], NO_LOSS)
        pilots = [studies.draw(60, 0) for _ in range(n_pilots)]
        margin = rng.uniform(0.5, 1) * float(np.median([pilot.row.gain - pilot.worst_case for pilot in pilots]))
        for pilot in pilots:
            verdict, _ = judge([replace(pilot, criterion=replace(pilot.criterion, margin=margin))], 0.95)
            if verdict.patients_needed:
                verdicts.append(judge([studies.draw(verdict.patients_needed, margin)], 0.95)[0].verdict)
    return verdicts.count("replace") / len(verdicts)


def sizes_advised(rng: np.random.Generator, n_pilots: int) -> list[int]:
    """Pilots of 30 patients with equal models and no allowance, where a t test would need 73."""
    pilots = (replace(dice(rng, 30, 0.06, 0, MARGIN)[0], unseen_loss=0) for _ in range(n_pilots))
    return [needed for pilot in pilots if (needed := judge([pilot], 0.95)[0].patients_needed)]


def any_false_replacement(rng: np.random.Generator, n_test_sets: int, *, by_failures: bool) -> tuple[float, float]:
    """Returns how often any of 12 candidates at the margin is accepted: without a budget, and with 5% for 10.

    The candidates err independently, which is the hardest case. Without failures, the allowance is switched off.
    """
    release = Release.model_validate({"baseline": "old", "margin": MARGIN, "error_budget": 0.05})
    criterion, n_resamples, accepted = Criterion("test", "all", "all", SHARE, MARGIN), Bootstrap.resamples, []
    for _ in range(n_test_sets):
        n_patients = int(rng.choice([200, 300] if by_failures else [60, 100]))
        weights = _weights(n_patients, n_resamples)
        gaps = rng.normal(0, rng.uniform(0.01, 0.05), (12, n_patients))
        gaps -= DICE * (rng.random(gaps.shape) < MARGIN / DICE) if by_failures else MARGIN
        account, verdicts = Account(release, 0.95, {}, lambda _, candidate: candidate), []
        for number, means in enumerate(gaps @ weights / weights.sum(axis=0)):
            spread = Spread(float(means[0]), means[1:], n_resamples)
            row = with_interval(Difference("old", "new", "test", "all", "all", SHARE, spread.point), spread, 0.95)
            evidence = Evidence(criterion, row, spread, n_patients)
            if by_failures:
                allowance = Allowance(DICE + spread.point, "worst_value", n_patients, "everyone", 1)
                evidence = replace(evidence, unseen_loss=allowance.loss, allowance=allowance)
            grant = account.offer("old", str(number))
            account.spend(grant)
            both = evidence, at_error_rate(evidence, grant.error_rate, 0.95)
            verdicts.append([judge([item], 0.95)[0].verdict == "replace" for item in both])
        accepted.append(np.any(verdicts, axis=0))
    without_budget, with_budget = np.mean(accepted, axis=0)
    return without_budget, with_budget


def _is_over(share: float, limit: float, n_studies: int) -> bool:
    """Whether it is over the limit by more than two simulation standard errors."""
    return bool(share > limit + 2 * np.sqrt(limit * (1 - limit) / n_studies))


def _print_kinds(rng: np.random.Generator) -> bool:
    n_settings, n_studies, missed = 16, 25, False
    print(f"False replace with a loss by {SMALL_LOSS} / by {FAILURES}:", *DESIGNS, sep=" | ")
    for kind in KINDS:
        rates = np.array(
            [
                [false_replacements(rng, kind, design, loss, n_settings, n_studies) for loss in (SMALL_LOSS, FAILURES)]
                for design in DESIGNS
            ]
        )
        cells = [f"{small:.1%} / {failures:.1%}" for small, failures in rates[..., 0]]
        print(kind.name, *cells, f"without a caution, at most {rates[..., 1].max():.1%}", sep=" | ", flush=True)
        missed |= _is_over(rates[..., 1].max(), 0.05, n_settings * n_studies)
    return missed


def _print_sizes(rng: np.random.Generator) -> bool:
    low, median, high = np.percentile(sizes_advised(rng, 1000), [5, 50, 95])
    print(f"Patients needed where 73 suffice: {median:.0f}, and {low:.0f} to {high:.0f} in 90% of inconclusive pilots")
    powers = [power_of_the_size(rng, kind, 4, 30) for kind in KINDS]
    for kind, power in zip(KINDS, powers, strict=True):
        print(f"{kind.name}: a study of the size advised meets the criterion in {power:.0%}")
    return min(powers) < 0.7


def _print_budget(rng: np.random.Generator) -> bool:
    n_test_sets, missed = 600, False
    for by_failures in (False, True):
        without_budget, with_budget = any_false_replacement(rng, n_test_sets, by_failures=by_failures)
        loss = FAILURES if by_failures else SMALL_LOSS
        print(f"Any of 12 candidates, {loss}: {without_budget:.1%}, and {with_budget:.1%} with a budget of 5%")
        missed |= _is_over(with_budget, 0.05, n_test_sets)
    return missed


def main(settings: Sequence[Setting], seed: int) -> int:
    missed = False
    for setting in settings:
        share = rate(setting, 2000)
        is_met = setting.at_least <= share <= setting.at_most
        print(f"{setting.name}: {setting.verdict} in {share:.1%}{'' if is_met else ', which misses its target'}")
        missed |= not is_met
    missed |= _print_budget(np.random.default_rng(seed))
    missed |= _print_kinds(np.random.default_rng(seed))
    missed |= _print_sizes(np.random.default_rng(seed + 2))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(SETTINGS, int(sys.argv[1]) if len(sys.argv) > 1 else 2024))
