"""A study as the design gate sees it: which splits support its claim, and which the model has seen."""

from dataclasses import dataclass
from functools import cached_property

from medassay.audits.design.options import Design
from medassay.cohort.cohort import Cohort
from medassay.cohort.partitions import lists_training
from medassay.settings import Assessment

DEVELOPMENT = ("train", "val", "calibration")
NO_SITE = ""  # stands among a split's sites where some of its cases have none


@dataclass(frozen=True)
class Study:
    cohort: Cohort
    settings: Assessment
    design: Design

    @cached_property
    def claimed_splits(self) -> list[str]:
        """The headline's split comes first. Figures on any other development split are no claim, and carry a note."""
        headline = self.cohort.evaluate_on[0]
        return [split for split in self.cohort.evaluate_on if split == headline or split not in DEVELOPMENT]

    @cached_property
    def training_splits(self) -> list[str]:
        # The cases that one fold holds out train the other folds' models.
        folds = self.cohort.folds if self.settings.split_source != "external" else None
        held_out = folds.held_out if folds else None
        return [split for split in self.cohort.profile if lists_training([split]) or split == held_out]

    @cached_property
    def development_sites(self) -> set[str]:
        """The sites that the model was trained or tuned on."""
        sites: set[str] = set()
        for split, profile in self.cohort.profile.items():
            is_for_tuning = split in (*DEVELOPMENT, self.cohort.tune_on) and split not in self.claimed_splits
            if is_for_tuning or split in self.training_splits:
                sites.update(profile["sites"])
        return sites

    def sites_of(self, split: str) -> set[str]:
        return set(self.cohort.profile.get(split, {}).get("sites", ()))

    @cached_property
    def evaluated_sites(self) -> set[str]:
        return {site for split in self.claimed_splits for site in self.sites_of(split)}

    @property
    def new_sites(self) -> set[str]:
        return self.evaluated_sites - self.development_sites

    @property
    def knows_sites(self) -> bool:
        """Whether some training cases and some evaluated cases have a site."""
        return bool(self.training_splits and self.development_sites - {NO_SITE} and self.evaluated_sites - {NO_SITE})

    @property
    def is_declared_external(self) -> bool:
        return self.design.has_external_tier or self.settings.split_source == "external"

    @property
    def is_declared_temporal(self) -> bool:
        return "temporal" in (self.design.tier, self.settings.split_source)
