"""Uncertainty: conformal prediction, sampled predictions, OOD detection and abstention, fixed on the tuning split."""

from medassay.demo import DemoPart

DEMO = DemoPart("deployment", ("cases.csv", "model.csv", "members.csv", "passes.csv", "ood.csv"))
