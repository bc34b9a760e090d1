"""The registry of analyses: what several tasks share. `docs/architecture.md` says what an analysis's folder holds."""

ANALYSES = (
    "units",
    "folds",
    "calibration",
    "subgroups",
    "sites",
    "uncertainty",
    "saliency",
    "readers",
    "release",
    "monitoring",
)


def analysis_packages() -> list[str]:
    return [f"medassay.analyses.{name}" for name in ANALYSES]
