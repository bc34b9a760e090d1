"""Every candidate's verdict, including the reasons why one cannot be compared at all."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from medassay.analyses.release.budget import Account, Grant
from medassay.analyses.release.comparison import Comparison, compare
from medassay.analyses.release.criteria import Criterion, read_criteria
from medassay.analyses.release.options import Release
from medassay.analyses.release.verdict import INVALID, Verdict
from medassay.evaluation.headline import criterion_of
from medassay.evaluation.pairing import Side
from medassay.evaluation.task import Task
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.progress import counted
from medassay.stats.estimates import Estimate
from medassay.stats.labels import split_name
from medassay.verdicts import Claim, GateResult


@dataclass(frozen=True)
class ModelResults:
    """What the earlier stages found of one model."""

    estimates: Sequence[Estimate]
    why_unmeasured: str  # where it has no estimates
    gates: Sequence[GateResult]  # all that bear on it, the design's included

    @property
    def failures(self) -> list[Claim]:
        return [claim for gate in self.gates for claim in gate.claims if claim.fails]


@dataclass(frozen=True)
class Decision:
    """One candidate's verdict, with the evidence for it."""

    baseline: str
    comparison: Comparison
    grant: Grant | None = None  # from the error budget

    @classmethod
    def invalid(cls, baseline: str, reason: Note) -> "Decision":
        return cls(baseline, Comparison(Verdict(INVALID, reason)))


@dataclass(frozen=True)
class ReleaseStudy:
    """The models of one assessment, and the config's terms for replacing one with another.

    Attributes:
        models: By name. A model whose step crashed is absent.
        load_side: Loads one measured model as a `Side` of a comparison, that is, as its baseline or its candidate. A
            side has the model's scored cases, its estimates and their values in every resample, which are too large
            to hold for all models at once.
        account: Of the error budget, where the config sets one.
    """

    task: Task
    release: Release
    models: Mapping[str, ModelResults]
    load_side: Callable[[str], Side]
    account: Account | None = None

    def resolve_criteria(self) -> list[Criterion]:
        """Returns the config's criteria, or none where no model was measured. It raises an `InputError` at bad ones."""
        measured = [name for name, model in self.models.items() if model.estimates]
        if not measured:
            return []
        run = self.load_side(measured[0]).run
        estimates = [row for model in self.models.values() for row in model.estimates]
        headline = criterion_of(self.task, run.cohort, run.settings, estimates)
        return read_criteria(self.release, headline, run.cohort, run.settings, estimates)

    def decide(
        self, baselines: Mapping[str, str], criteria: Sequence[Criterion], unreadable: Mapping[str, str]
    ) -> dict[str, Decision]:
        """Returns each candidate's decision.

        Args:
            baselines: Each candidate's baseline.
            criteria: Empty where they could not be read, which makes every verdict `invalid`.
            unreadable: The entries of `releases` that could not be read as models, each with the reason.
        """
        decisions = {}
        for candidate, baseline in counted("comparing candidates", baselines.items()):
            decisions[candidate] = self._decide(baseline, candidate, criteria)
        for name, reason in unreadable.items():
            note = Note("RELEASE_UNREAD", "This release {reason}, so it was not assessed.", reason=reason)
            decisions[name] = Decision.invalid(self.release.baseline, note)
        return decisions

    def _decide(self, baseline: str, candidate: str, criteria: Sequence[Criterion]) -> Decision:
        for name in (candidate, baseline):
            if reason := self._why_unmeasured(name):
                return Decision.invalid(baseline, reason)
        if not criteria:
            return Decision.invalid(baseline, Note("CRITERIA_UNREAD", "The release criteria could not be read."))
        old, new = self.load_side(baseline), self.load_side(candidate)
        if reason := self._why_incomparable(old, new):
            return Decision.invalid(baseline, reason)
        allows = self.release.allows_for_rare_failures
        grant = self.account.offer(baseline, candidate) if self.account else None
        error_rate = grant.error_rate if grant else None
        # The comparison runs even if a gate failed, so that its differences are still there to inspect.
        # A failed gate then overrides only the verdict.
        comparison = compare(self.task, old, new, criteria, allow_for_rare_failures=allows, error_rate=error_rate)
        for name in (candidate, baseline):
            if reason := self._why_unreliable(name):
                return Decision(baseline, replace(comparison, verdict=Verdict(INVALID, reason), remarks=[]))
        if not (self.account and grant) or comparison.verdict.verdict == INVALID:
            return Decision(baseline, comparison)
        self.account.spend(grant)
        return Decision(baseline, comparison, grant)

    def _why_unmeasured(self, name: str) -> Note | None:
        model = self.models.get(name)
        if model and model.estimates:
            return None
        reason = model.why_unmeasured if model else "A step of the analysis stopped with an error."
        return Note("MODEL_UNMEASURED", "There are no results for {model}. {reason}", model=name, reason=reason)

    def _why_incomparable(self, baseline: Side, candidate: Side) -> Note | None:
        for split in baseline.run.cohort.evaluate_on:
            unshared = np.setxor1d(baseline.run.scored[split].cases, candidate.run.scored[split].cases)
            if len(unshared):
                return Note(
                    "DIFFERENT_CASES",
                    "{candidate} and {baseline} were not scored on the same cases: in the {split}, only one of them "
                    "has a prediction for {cases}.",
                    candidate=candidate.name,
                    baseline=baseline.name,
                    cases=count(len(unshared), "case"),
                    split=split_name(split),
                )
        if reason := self.task.mismatch((baseline.run, candidate.run)):
            return Note("MODELS_INCOMPARABLE", "{reason}", reason=reason)
        return None

    def _why_unreliable(self, name: str) -> Note | None:
        failures = self.models[name].failures
        if not failures:
            return None
        return Note(
            "GATE_FAILED",
            "The results of {model} cannot be relied on, because {checks} failed. {finding}",
            model=name,
            checks="a check" if len(failures) == 1 else f"{len(failures)} checks",
            finding=failures[0].finding,
            codes=listing(dict.fromkeys(claim.verdict for claim in failures)),
        )


def decisions_to_json(
    release: Release, decisions: Mapping[str, Decision], account: Account | None = None
) -> dict[str, Any]:
    """Returns the content of `release.json`."""
    candidates = {}
    for name, decision in decisions.items():
        candidates[name] = {**decision.comparison.to_json(), "baseline": decision.baseline}
        if decision.grant:
            candidates[name]["error_budget"] = asdict(decision.grant)
    return {
        "enforce": release.enforce,
        "rare_failures": release.rare_failures,
        **({"error_budget": account.to_json()} if account else {}),
        "candidates": _with_null_for_non_finite(candidates),
    }


def _with_null_for_non_finite(value: Any) -> Any:
    """JSON has neither infinity, which a difference in PSNR can be, nor NaN. `comparison.csv` keeps an infinity."""
    if isinstance(value, dict):
        return {key: _with_null_for_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_null_for_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
