"""The units of analysis: each case, or each patient with their cases combined in some way."""

from enum import StrEnum

from medassay.settings import Assessment


class Unit(StrEnum):
    CASE = "case"
    PATIENT_MAX = "patient_max"
    PATIENT_MEAN = "patient_mean"

    @classmethod
    def of(cls, settings: Assessment) -> "Unit | None":
        """Returns None for any other unit, such as a column of the cases table, and for any other way to combine."""
        if settings.unit == "case":
            return cls.CASE
        aggregate = settings.options.get("aggregate", "mean")
        if settings.unit != "patient" or aggregate not in ("max", "mean"):
            return None
        return cls.PATIENT_MAX if aggregate == "max" else cls.PATIENT_MEAN

    def applied_to(self, settings: Assessment) -> Assessment:
        if self is Unit.CASE:
            return settings.with_options(unit="case")
        return settings.with_options(unit="patient", aggregate="max" if self is Unit.PATIENT_MAX else "mean")
