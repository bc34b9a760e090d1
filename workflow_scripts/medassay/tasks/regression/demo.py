"""Synthetic ejection fractions, with several echocardiograms per patient, and two releases of a model."""

from pathlib import Path

import numpy as np

from medassay.formats.write import write_csv
from medassay.settings import Demo
from medassay.stats.arrays import Floats

_MEAN = 55  # in percent
# How much of a value's distance from the mean each release keeps, its bias, and the standard deviation of its noise.
_RELEASES = {"v1": (0.7, 2.0, 4.0), "v2": (0.95, 0.3, 3.5)}
_HANDHELD_NOISE = 1.4  # times that of a cart


def generate(folder: Path, settings: Demo) -> None:
    """Writes `cases.csv`, and each release's predictions for the validation and test sets."""
    rng = np.random.default_rng(settings.seed)
    n_patients = max(60, settings.patients // 3)
    n_visits = rng.geometric(0.6, n_patients)
    patients = np.repeat(np.arange(n_patients), n_visits)
    patient_ids = [f"SYN{patient:05d}" for patient in patients]
    ids = [f"SYN{patient:05d}_{visit:02d}" for patient, n in enumerate(n_visits) for visit in range(n)]

    def noise(patient_share: float) -> Floats:
        """Standard normal, with this share of its variance common to a patient's visits."""
        common, own = rng.normal(size=n_patients)[patients], rng.normal(size=len(patients))
        mixed: Floats = np.sqrt(patient_share) * common + np.sqrt(1 - patient_share) * own
        return mixed

    splits = rng.choice(["train", "val", "test"], n_patients, p=[0.5, 0.2, 0.3])[patients]
    devices = rng.choice(["cart", "handheld"], n_patients, p=[0.7, 0.3])[patients]
    fractions = (_MEAN + 11 * noise(0.85)).clip(10, 85).round()
    columns = (ids, patient_ids, splits.tolist(), devices.tolist(), fractions.tolist())
    header = ("case_id", "patient_id", "split", "device", "ejection_fraction")
    write_csv(folder / "cases.csv", header, zip(*columns, strict=True))

    for release, (kept, bias, spread) in _RELEASES.items():
        errors = spread * np.where(devices == "handheld", _HANDHELD_NOISE, 1) * noise(0.5)
        predicted = (_MEAN + kept * (fractions - _MEAN) + bias + errors).round(1).tolist()
        rows = [(ids[case], predicted[case]) for case in np.flatnonzero(splits != "train")]
        write_csv(folder / f"{release}.csv", ("case_id", "score"), rows)
