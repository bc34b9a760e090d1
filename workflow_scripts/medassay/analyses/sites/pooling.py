"""Pools the sites' values, and says what limits each result. `sites.csv` has a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass

from medassay.analyses.sites.evidence import CALIBRATION, Evidence, Key, Site, SiteValue
from medassay.analyses.sites.scales import PoolingScale
from medassay.grouping import grouped
from medassay.notes import Note, in_words
from medassay.phrases import listing
from medassay.stats.metric import Metric
from medassay.stats.random_effects import RandomEffects, random_effects

COLUMNS = ("target", "metric", "n_sites", "estimate", "ci_low", "ci_high", "pi_low", "pi_high", "tau2", "note")

FEWEST_SITES = 5  # for any statement about a new site
# The next two are where the intervals of benchmarks/site_pooling.py begin to hold the truth too seldom.
LOWEST_RELIABLE_I2 = 0.6
SMALL_SITE = 30  # patients behind a value, such as those with the finding
_LARGEST_SHARE_OF_SMALL_SITES = 0.2

Range = tuple[float, float]

TOO_FEW_TO_POOL = Note("TOO_FEW_TO_POOL", "Nothing is pooled, because fewer than 2 sites have a usable estimate.")
FEW_SITES = Note(
    "FEW_SITES",
    "With fewer than {fewest} sites, nothing is claimed about a new site. Judge each site on its own.",
    fewest=FEWEST_SITES,
)
UNCERTAIN_SPREAD = Note(
    "UNCERTAIN_SPREAD",
    "The range for a new site may be too narrow, because real differences between these sites are hard to tell from "
    "chance.",
)
SMALL_SITES = Note(
    "SMALL_SITES",
    "Both intervals may be too narrow or off centre, because many of the sites have fewer than {n} patients (or "
    "patients with the finding), which makes their standard errors unreliable.",
    n=SMALL_SITE,
)
_WIDENED = Note(
    "HARTUNG_KNAPP_WIDENED",
    "The sites happen to agree closely, which would have made the (Hartung-Knapp) confidence interval too narrow. It "
    "was widened.",
)
_APPROXIMATE = "The values of {sites} are approximate, so that they give away no small count of patients."


@dataclass(frozen=True)
class Average:
    """A fit, on the metric's own scale. `tau2` stays on the pooling scale."""

    estimate: float
    interval: Range
    new_site: Range | None
    tau2: float
    i2: float


@dataclass(frozen=True)
class Pooled:
    """One metric of one target, over the sites.

    Attributes:
        values: Each site's value, by the site's name. Those without a standard error were left out.
        weights: The share of the weight of each site that was pooled.
        with_stand_ins: The same fit with the sites that were left out, as far as they have a stand-in.
    """

    target: str
    metric: Metric
    values: dict[str, SiteValue]
    weights: dict[str, float]
    average: Average | None
    with_stand_ins: Average | None
    notes: list[Note]

    @property
    def n_sites(self) -> int:
        return sum(value.se is not None for value in self.values.values())

    @property
    def left_out(self) -> dict[str, SiteValue]:
        return {name: value for name, value in self.values.items() if value.se is None}

    @property
    def ideal(self) -> float | None:
        return CALIBRATION.get(self.metric.base_name, self.metric.ideal)

    def badness(self, value: float) -> float:
        """Orders values from the best to the worst."""
        if self.metric.direction or self.ideal is None:
            return -self.metric.direction * value
        scale = PoolingScale.of(self.metric)
        return abs(scale.forward(value) - scale.forward(self.ideal))

    @property
    def worse_and_left_out(self) -> dict[str, float]:
        """The sites whose absence flatters the model: they are worse than the average of the pooled ones."""
        if self.average is None:
            return {}
        bar = self.badness(self.average.estimate)
        estimates = {name: value.estimate for name, value in self.left_out.items() if value.estimate is not None}
        return {name: estimate for name, estimate in estimates.items() if self.badness(estimate) > bar}

    def cells(self) -> list[object]:
        """Its row of `sites.csv`."""
        numbers: list[float | None] = [None] * 6
        if average := self.average:
            numbers = [average.estimate, *average.interval, *(average.new_site or (None, None)), average.tau2]
        return [self.target, self.metric.name, self.n_sites, *numbers, in_words(self.notes)]


def pool_all(evidence: Evidence) -> list[Pooled]:
    return [pool(key, evidence.metrics[key[1]], evidence.sites, evidence.level) for key in evidence.keys]


def pool(key: Key, metric: Metric, sites: Sequence[Site], level: float) -> Pooled:
    scale = PoolingScale.of(metric)
    values = {site.name: site.value_of(key) for site in sites}
    points = {
        name: (scale.forward(value.estimate), value.se)
        for name, value in values.items()
        if value.estimate is not None and value.se is not None
    }
    stand_ins = [value.stand_in for value in values.values() if value.se is None and value.stand_in]

    def fitted(pairs: Sequence[tuple[float, float]]) -> RandomEffects | None:
        return random_effects([y for y, _ in pairs], [error for _, error in pairs], level) if len(pairs) > 1 else None

    fit = fitted(list(points.values()))
    refit = fitted([*points.values(), *stand_ins]) if fit and stand_ins else None
    weights = dict(zip(points, fit.weights, strict=True)) if fit else {}
    may_predict = len(points) >= FEWEST_SITES
    average = _on_own_scale(fit, scale, may_predict) if fit else None
    with_stand_ins = _on_own_scale(refit, scale, may_predict) if refit else None
    notes = [*_notes_on_the_fit(fit, values), *_notes_on_the_sites(values, with_stand_ins)]
    return Pooled(key[0], metric, values, weights, average, with_stand_ins, notes)


def _on_own_scale(fit: RandomEffects, scale: PoolingScale, may_predict: bool) -> Average:
    def back(limits: Range) -> Range:
        return scale.back(limits[0]), scale.back(limits[1])

    new_site = back(fit.prediction) if fit.prediction and may_predict else None
    return Average(scale.back(fit.mean), back(fit.interval), new_site, fit.tau2, fit.i2)


def _notes_on_the_fit(fit: RandomEffects | None, values: dict[str, SiteValue]) -> list[Note]:
    if fit is None:
        return [TOO_FEW_TO_POOL]
    notes = []
    if len(fit.weights) < FEWEST_SITES:
        notes.append(FEW_SITES)
    else:
        if fit.i2 < LOWEST_RELIABLE_I2:
            notes.append(UNCERTAIN_SPREAD)
        n_small = sum(value.n_behind is not None and value.n_behind < SMALL_SITE for value in values.values())
        if n_small > _LARGEST_SHARE_OF_SMALL_SITES * len(values):
            notes.append(SMALL_SITES)
    if fit.was_widened:
        notes.append(_WIDENED)
    return notes


def _notes_on_the_sites(values: dict[str, SiteValue], with_stand_ins: Average | None) -> list[Note]:
    notes = []
    by_reason = grouped((value.left_out, name) for name, value in values.items() if value.se is None)
    for reason, names in by_reason.items():
        sites = listing(names, most=len(names))
        notes.append(Note("SITES_LEFT_OUT", "Not pooled: {sites} ({reason}).", sites=sites, reason=reason))
    if with_stand_ins:
        template = (
            "With rough stand-ins for the sites that have a value but were not pooled, the average is {average:.3g}"
        )
        fields = {"average": with_stand_ins.estimate}
        if with_stand_ins.new_site:
            template += " and the range for a new site is {low:.3g} to {high:.3g}"
            fields |= dict(zip(("low", "high"), with_stand_ins.new_site, strict=True))
        notes.append(Note("WITH_STAND_INS", f"{template}.", **fields))
    if approximate := [name for name, value in values.items() if value.is_approximate]:
        notes.append(Note("APPROXIMATE_VALUES", _APPROXIMATE, sites=listing(approximate)))
    return notes
