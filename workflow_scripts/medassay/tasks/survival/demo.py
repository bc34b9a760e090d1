"""A synthetic cohort of patients with a tumour, and three models of their risk of recurrence."""

from pathlib import Path

import numpy as np

from medassay.formats.write import write_csv
from medassay.settings import Demo

_HORIZONS = (2, 5)  # in years
_BASELINE_HAZARD = 0.09  # per year
_NOISE = {"v1": 0.9, "v2": 0.45}  # of each release's reading of the image, in SDs of what the image shows
_OVERCONFIDENCE = {"v1": 1.6, "v2": 1.0}


def generate(folder: Path, settings: Demo) -> None:
    """Writes `cases.csv`, the clinical stage as a score, and each release's risks by two and by five years."""
    rng, n = np.random.default_rng([settings.seed, 21]), settings.patients
    stage, in_image = rng.choice([1, 2, 3, 4], n, p=[0.3, 0.35, 0.25, 0.1]), rng.normal(size=n)
    by_stage = 0.4 * (stage - 2)
    recurrence = rng.exponential(1 / (_BASELINE_HAZARD * np.exp(by_stage + 0.8 * in_image)))
    last_contact = np.minimum(rng.uniform(3, 10, n), rng.exponential(25, n))  # the study ends, or the patient moves
    ids = [f"SYN{patient:05d}" for patient in range(n)]
    splits = rng.choice(["train", "val", "test"], n, p=[0.5, 0.15, 0.35])
    columns = {
        "case_id": [f"{patient}_CT" for patient in ids],
        "patient_id": ids,
        "split": splits.tolist(),
        "site": rng.choice(["North", "South"], n).tolist(),
        "sex": rng.choice(["F", "M"], n).tolist(),
        "time": np.minimum(recurrence, last_contact).round(3).tolist(),
        "event": (recurrence <= last_contact).astype(int).tolist(),
    }
    write_csv(folder / "cases.csv", list(columns), zip(*columns.values(), strict=True))

    held_out, case_ids = np.flatnonzero(splits != "train"), columns["case_id"]
    write_csv(folder / "stage.csv", ["case_id", "score"], ([case_ids[case], int(stage[case])] for case in held_out))
    for release, noise in _NOISE.items():
        best_guess = (in_image + rng.normal(0, noise, n)) / (1 + noise**2)
        hazard = _BASELINE_HAZARD * np.exp(_OVERCONFIDENCE[release] * (by_stage + 0.8 * best_guess))
        risks = -np.expm1(-np.outer(hazard, _HORIZONS))
        rows = ([case_ids[case], *risks[case].round(6).tolist()] for case in held_out)
        write_csv(folder / f"{release}.csv", ["case_id", *(f"risk_{horizon}y" for horizon in _HORIZONS)], rows)
