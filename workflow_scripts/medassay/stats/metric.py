"""The record that says what a metric is. Intervals, release decisions, tables and the manual all read it.

Each record stands beside its formula, in the `metrics.py` of a task or an analysis, and travels with every estimate of
it. So nothing is looked up by a metric's name, or guessed from its spelling.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

# How the variance of an estimate goes with its value, which decides the form of its confidence interval.
Scale = Literal["share", "amount", "difference", "median", "other"]
# How a value is rounded for a reader; `report.tables.number` has the rules.
Rounding = Literal["usual", "coarse", "significant", "whole", "fine", "signed"]

# The unit of a distance or a volume depends on the files. These stand for what the task's scoring found there.
DISTANCE_UNIT, SIZE_UNIT = "{distance_unit}", "{size_unit}"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """One metric.

    Attributes:
        name: As `metrics.csv` and the config write it.
        label: As a reader sees it.
        description: What it measures, in a sentence for the manual.
        better: Which way is better. None where neither is; no release can rest on it then, unless it has an `ideal`.
        is_ratio: Whether half the `ideal` is as bad as twice the ideal, so that the distance is on a log scale.
        ideal: The best value of a metric that can be too high or too low, such as 0 for a bias and 1 for a slope. A
            release criterion on it is judged on its `distance`.
        lowest: The lowest value that it can have, or None where there is none.
        highest: Likewise, the highest.
        unit: Such as `dB` or `DISTANCE_UNIT`. Empty for a pure number.
        min_patients: With fewer patients than this, its simulated intervals held the truth too seldom, and an
            interval carries a warning.
        failure_value: What it is on cases where the model fails outright, if that is not its `worst` value.
        failure_is: The same in words, where the value depends on the data or the config, so that a `Measure` has it.
        follows_rare_misses: Whether it is a mean that one missed structure can double, as a mean distance is. Its
            interval always carries a warning.
        citation: Where it is defined.
        is_counted: Whether each case or lesion counts as all or nothing, as in a sensitivity.
        needs_scores: Whether it rests on more than one operating point, so that it says nothing fair of mere calls.
        interval_scale: Only where the range does not imply it; see `scale`.
        rounding: How its values are shown.
        shows_interval: False for a figure that only describes the test set, which tables give bare.
        is_compared: False for a figure that says nothing of a model's quality, such as a prevalence or a threshold.
            The comparison of two models leaves it out.
        rests_on: The patients in whom a failure would move it, which tells how small a loss a test set could have
            shown. The default, the rarer of the positives and the negatives, is the cautious one.
        warns_of_collapse: Whether a release verdict says so when this share gets much worse, though no criterion
            covers it. Its medians, and its variants that need scores, never warn.
        variant_of: The name of the metric that `at`, `median` or `renamed` made this one from.
        level: What `at` was given.
        distance_of: The name of the metric that `distance` made this one from.
    """

    name: str
    label: str
    description: str = ""
    better: Literal["higher", "lower"] | None
    ideal: float | None = None
    is_ratio: bool = False
    lowest: float | None = None
    highest: float | None = None
    unit: str = ""
    min_patients: int = 10
    failure_value: float | None = None
    failure_is: str = ""
    follows_rare_misses: bool = False
    citation: str = ""
    is_counted: bool = False
    needs_scores: bool = False
    interval_scale: Scale | None = None
    rounding: Rounding = "usual"
    shows_interval: bool = True
    is_compared: bool = True
    rests_on: Literal["rarer_side", "positives", "negatives", "everyone"] = "rarer_side"
    warns_of_collapse: bool = False
    variant_of: str = ""
    level: str = ""
    distance_of: str = ""

    @classmethod
    def unknown(cls, name: str) -> "Metric":
        """For a name whose record is not at hand, as in an old entry of the ledger."""
        return cls(name=name, label=name, better=None)

    @property
    def base_name(self) -> str:
        """`dice` for `dice`, `dice_median` and `dice@patient_mean` alike."""
        return self.variant_of or self.name

    @property
    def direction(self) -> int:
        """1 where higher is better, -1 where lower is, and 0 where neither is."""
        return {"higher": 1, "lower": -1, None: 0}[self.better]

    @property
    def scale(self) -> Scale:
        """A share runs from 0 to 1, and an amount from 0 up."""
        if self.interval_scale:
            return self.interval_scale
        if self.lowest == 0 and self.highest == 1:
            return "share"
        if self.lowest == 0 and self.highest is None:
            return "amount"
        return "other"

    @property
    def is_median(self) -> bool:
        return self.scale == "median"

    @property
    def worst(self) -> float | None:
        """The worst value of its range, or None where it has none."""
        if self.highest is None or self.better is None:
            return None
        if self.better == "lower":
            return self.highest
        if self.highest <= 0:
            return self.lowest
        # An agreement such as SSIM can be negative, but an output that has nothing to do with the case scores 0.
        return max(0, self.lowest or 0)

    @property
    def failure_in_words(self) -> str:
        """What an outright failure scores, or "" where that is simply the worse end of its range."""
        if self.failure_value is not None:
            return f"{self.failure_value:g} {self.unit}".strip()
        if self.worst is not None and self.worst not in (self.lowest, self.highest):
            return f"{self.worst:g}"
        return self.failure_is

    def unit_in(self, about: Mapping[str, Any]) -> str:
        """The physical unit, given what the task's scoring found of the files."""
        if self.unit in (DISTANCE_UNIT, SIZE_UNIT):
            return str(about.get(self.unit.strip("{}"), ""))
        return self.unit

    def at(self, level: str, words: str = "") -> "Metric":
        """The same metric at one level or under one rule, named `NAME@LEVEL`. `words` are added to its label."""
        label = f"{self.label} {words}".strip()
        return replace(self, name=f"{self.name}@{level}", label=label, variant_of=self.base_name, level=level)

    def median(self) -> "Metric":
        """The median over cases of the values whose mean this is."""
        renamed = self.renamed(f"{self.name}_median", f"{self.label}, median")
        # A small sample misses a mean's tail of poor cases, but a median does not depend on the tail.
        return replace(renamed, interval_scale="median", is_counted=False, min_patients=10, follows_rare_misses=False)

    def distance(self) -> "Metric":
        """How far the metric is from its `ideal`, on either side. It is named `NAME_distance`, before any level."""
        assert self.ideal is not None
        name, at, level = self.name.partition("@")
        scale = " on a log scale" if self.is_ratio else ""
        return Metric(
            name=f"{name}_distance{at}{level}",
            label=f"{self.label}, distance from {self.ideal:g}{scale}",
            description=f"How far it lies from its ideal value of {self.ideal:g}{scale}, whether above or below.",
            better="lower",
            lowest=0,
            unit=self.unit,
            min_patients=self.min_patients,
            rounding=self.rounding,
            rests_on=self.rests_on,
            variant_of=f"{name}_distance" if self.level else "",
            level=self.level,
            distance_of=self.name,
        )

    def renamed(self, name: str, label: str) -> "Metric":
        """A variant with the same formula on other data, such as an ensemble's Brier score."""
        return replace(
            self.like(name, label, self.description, is_compared=self.is_compared), variant_of=self.base_name
        )

    def like(self, name: str, label: str, description: str, *, is_compared: bool = True) -> "Metric":
        """A metric in its own right with this one's range and direction, such as the Dice after the last click.

        What a release makes of this metric does not carry over, since the new one is of other cases.
        """
        return replace(
            self,
            name=name,
            label=label,
            description=description,
            is_compared=is_compared,
            rests_on="rarer_side",
            warns_of_collapse=False,
        )
