"""The uncertainty gate: does a model that is to be deployed say when it is unsure, and was that measured?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from medassay.analyses.uncertainty.gate_wording import words_for
from medassay.audits.manifests.fields import NONE, Fields, fold, open_manifest
from medassay.errors import Problems
from medassay.verdicts import MAJOR, MINOR, Claim, GateResult, Rule, unbacked_claims, unlisted_claims

METHODS = ("conformal", "deep_ensemble", "mc_dropout", "bayesian")
OOD_METHODS = ("energy", "mahalanobis", "odin", "max_softmax")
SYNONYMS = {
    **dict.fromkeys(("split_conformal", "aps", "raps"), "conformal"),
    "laplace": "bayesian",
    "msp": "max_softmax",
}

_RULES = {
    "POINT_PREDICTION_NO_UNCERTAINTY": Rule(
        MAJOR,
        "uncertainty_method",
        "The model is intended for clinical use, but it gives no measure of its own uncertainty.",
        "Nothing tells its users when not to trust it.",
        "Add conformal prediction sets, an ensemble, Monte Carlo dropout or a Laplace approximation.",
    ),
    "CONFORMAL_NO_COVERAGE_VALIDATION": Rule(
        MAJOR,
        "coverage_validated",
        "The coverage of the conformal prediction sets was not measured on patients other than those used to "
        "calibrate them.",
        "Coverage holds only if new patients resemble the calibration patients, and often they do not.",
        "Calibrate on one data set, and measure coverage on another.",
    ),
    "OOD_NO_HELDOUT_SET": Rule(
        MAJOR,
        "ood_heldout_set",
        "A method for detecting unfamiliar (out-of-distribution) images is used, but it was not tested on a "
        "separate set of such images.",
        "Nothing shows that it would notice an unfamiliar image.",
        "Test it on separate patients from another scanner or site, or with another pathology.",
    ),
    "COVERAGE_BELOW_TARGET": Rule(
        MINOR,
        "coverage_shortfall",
        "The conformal prediction sets contain the true class significantly less often than their target.",
        "Users would trust the prediction sets more than they should.",
        "Calibrate each class separately, on patients similar to those evaluated.",
    ),
    "ENSEMBLE_NOT_INDEPENDENT": Rule(
        MINOR,
        "ensemble_members, ensemble_independent",
        "The ensemble has fewer than two members, or some members share a random seed or give identical outputs.",
        "Members that agree by construction hide the uncertainty of the model.",
        "Train each member with a different seed.",
    ),
    "MCDROPOUT_DISABLED_AT_INFERENCE": Rule(
        MINOR,
        "mc_dropout_active_at_inference",
        "Monte Carlo dropout was switched off during prediction, or every pass gave the same output.",
        "Identical passes say nothing about uncertainty.",
        "Put the dropout layers in training mode, and repeat the predictions.",
    ),
    "SELECTIVE_NO_TARGET": Rule(
        MINOR,
        "selective_target",
        "The model withholds its prediction in uncertain cases, but no target for this was fixed beforehand.",
        "An operating point that is chosen after seeing the results makes the model look too good.",
        "State the target coverage or the target risk in advance.",
    ),
    "NO_CALIBRATION_UNDER_SHIFT": Rule(
        MINOR,
        "calibration_under_shift",
        "The uncertainty estimates were not tested on data from a different site or period.",
        "Calibration and coverage tend to fail first at a new site.",
        "Evaluate an external or later data set, and name it in `uncertainty.shift`.",
    ),
}
CODES = tuple(_RULES)
_WHY_NOT_CHECKED = {
    "COVERAGE_BELOW_TARGET": "It is not stated whether the prediction sets reached their target coverage.",
    "ENSEMBLE_NOT_INDEPENDENT": "The number of ensemble members, or whether they are independent, is not stated.",
    "MCDROPOUT_DISABLED_AT_INFERENCE": "It is not stated whether dropout was active during prediction.",
}
_WORDS_FOR_NO_SET = (NONE, "n/a", "na", "no", "false")


@dataclass(frozen=True)
class Uncertainty:
    """What `uncertainty_manifest.json` declares, under the names of its fields. None means not stated."""

    task: str = ""
    deployment_claim: bool = False
    uncertainty_method: set[str] = field(default_factory=set)
    coverage_target: float | None = None
    coverage_validated: bool = False
    coverage_shortfall: str | None = None  # `overall`, `class`, or empty where coverage is not short
    conformal_per_class: bool | None = None
    ood_method: str = ""
    ood_heldout_set: str = ""
    selective_prediction: bool = False
    selective_target: float | None = None
    calibration_under_shift: bool = False
    ensemble_members: float | None = None
    ensemble_independent: bool | None = None
    mc_dropout_active_at_inference: bool | None = None


def read_uncertainty(path: str | Path, families: Collection[str]) -> Uncertainty:
    """Reads an uncertainty manifest, and raises an InputError that names every field that is wrong.

    Args:
        families: The task families that its `task` may name.
    """
    problems = Problems()
    keys = tuple(Uncertainty.__dataclass_fields__)
    top = open_manifest(path, keys, problems, needs="`deployment_claim` and `uncertainty_method`")
    held_out = top.text("ood_heldout_set").strip()
    declared = Uncertainty(
        task=top.choice("task", families),
        deployment_claim=top.flag("deployment_claim"),
        uncertainty_method=top.choices("uncertainty_method", METHODS, SYNONYMS, or_one=True),
        coverage_target=top.number("coverage_target", low=0, high=1),
        coverage_validated=top.flag("coverage_validated"),
        coverage_shortfall=_read_shortfall(top),
        conformal_per_class=top.optional_flag("conformal_per_class"),
        ood_method=top.choice("ood_method", OOD_METHODS, SYNONYMS),
        ood_heldout_set="" if fold(held_out) in _WORDS_FOR_NO_SET else held_out,
        selective_prediction=top.flag("selective_prediction"),
        selective_target=top.number("selective_target", low=0, high=1),
        calibration_under_shift=top.flag("calibration_under_shift"),
        ensemble_members=top.number("ensemble_members", low=0, whole=True),
        ensemble_independent=top.optional_flag("ensemble_independent"),
        mc_dropout_active_at_inference=top.optional_flag("mc_dropout_active_at_inference"),
    )
    problems.raise_any()
    return declared


def _read_shortfall(top: Fields) -> str | None:
    if not top.has("coverage_shortfall"):
        return None
    return top.choice("coverage_shortfall", ("overall", "class"))


def gate_uncertainty(declared: Uncertainty, file: str, *, basis: str) -> GateResult:
    """Returns the verdicts on an uncertainty manifest.

    Args:
        file: The name by which the verdicts refer to the manifest.
        basis: The sentence that says what the gate had to go on.
    """
    broken_rules = _broken_rules(declared)
    claims = [_claim(code, declared, file) for code in broken_rules]
    values_by_field = {
        "uncertainty_method": declared.uncertainty_method,
        "ood_method": {declared.ood_method},
        "task": {declared.task},
    }
    claims += unlisted_claims(values_by_field, file)
    not_checked = {}
    for code in _rules_without_inputs(declared):
        if code not in broken_rules:
            not_checked[code] = _WHY_NOT_CHECKED[code]
    return GateResult("uncertainty", claims, basis, not_checked)


def _broken_rules(declared: Uncertainty) -> list[str]:
    methods = declared.uncertainty_method
    members_are_dependent = declared.ensemble_members in (0, 1) or declared.ensemble_independent is False
    is_broken = {
        "POINT_PREDICTION_NO_UNCERTAINTY": declared.deployment_claim and not methods,
        "CONFORMAL_NO_COVERAGE_VALIDATION": "conformal" in methods and not declared.coverage_validated,
        "OOD_NO_HELDOUT_SET": bool(declared.ood_method) and not declared.ood_heldout_set,
        "COVERAGE_BELOW_TARGET": bool(declared.coverage_shortfall),
        "ENSEMBLE_NOT_INDEPENDENT": "deep_ensemble" in methods and members_are_dependent,
        "MCDROPOUT_DISABLED_AT_INFERENCE": "mc_dropout" in methods and declared.mc_dropout_active_at_inference is False,
        "SELECTIVE_NO_TARGET": declared.selective_prediction and declared.selective_target is None,
        "NO_CALIBRATION_UNDER_SHIFT": bool(methods) and not declared.calibration_under_shift,
    }
    return [code for code in is_broken if is_broken[code]]


def _rules_without_inputs(declared: Uncertainty) -> list[str]:
    """Returns the rules that apply to a declared method, but whose fields the manifest leaves out."""
    methods = declared.uncertainty_method
    codes = []
    if "conformal" in methods and declared.coverage_shortfall is None:
        codes.append("COVERAGE_BELOW_TARGET")
    if "deep_ensemble" in methods and None in (declared.ensemble_members, declared.ensemble_independent):
        codes.append("ENSEMBLE_NOT_INDEPENDENT")
    if "mc_dropout" in methods and declared.mc_dropout_active_at_inference is None:
        codes.append("MCDROPOUT_DISABLED_AT_INFERENCE")
    return codes


def _claim(code: str, declared: Uncertainty, file: str) -> Claim:
    """Returns a rule's verdict, with the words and the severity that suit this manifest."""
    claim = _RULES[code]._replace(**words_for(declared.task, code)).claim(code, file)
    if code == "COVERAGE_BELOW_TARGET" and declared.deployment_claim:
        # Sets that were calibrated over all classes together never promised a class its coverage.
        was_promised = declared.coverage_shortfall == "overall" or declared.conformal_per_class is not False
        if was_promised:
            return replace(claim, severity=MAJOR)
    return claim


def hold_against_evidence(declared: Uncertainty, computed: Uncertainty, file: str) -> list[Claim]:
    """Returns a verdict for each field of a user's manifest that the computed results do not support.

    Args:
        declared: What the user's manifest, which is called `file`, says.
        computed: What the manifest that was written from the results says.
    """
    unbacked: dict[str, Sequence[object]] = {
        "uncertainty_method": sorted(declared.uncertainty_method - computed.uncertainty_method)
    }
    for name, value in vars(declared).items():
        if name in ("uncertainty_method", "deployment_claim"):  # no result can support a claim of deployment
            continue
        if _is_unbacked(name, value, getattr(computed, name)):
            unbacked[name] = [_as_written(value)]
    return unbacked_claims(unbacked, file)


def _is_unbacked(name: str, declared: object, computed: object) -> bool:
    if name == "coverage_shortfall":  # here the claim is that there is none
        return declared == "" and computed != ""
    if name == "ood_heldout_set":  # free text, which need not be the split's name
        return bool(declared) and not computed
    return bool(declared) and declared != computed


def _as_written(value: object) -> str:
    """Returns a field's value as a manifest spells it."""
    if value is True:
        return "true"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value) or NONE
