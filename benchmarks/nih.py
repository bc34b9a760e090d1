"""Time and memory of the whole NIH assessment on two cores, beside a scikit-learn bootstrap in the same run.

Usage: python benchmarks/nih.py [FOLDER], where FOLDER holds the NIH reference case. Exits 1 if a budget is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from harness import REFERENCE, measure_command, use_two_cores
from medassay.settings import Bootstrap
from medassay.stats.bootstrap import draw_weights, index_patients
from medassay.stats.ranking import Ranking

RESAMPLES = 2000
PEER_RESAMPLES = 50  # the loop's time is scaled up from these
MOST_SECONDS, MOST_BYTES = 120, 2e9


def race_bootstraps(per_case: Path) -> tuple[float, float]:
    """The engine's and the loop's seconds for AUROC and AUPRC of one model's classes. Their values must agree."""
    table = pd.read_csv(per_case, dtype={"patient_id": str})
    classes = [(own.score.to_numpy(), own.label.to_numpy(bool)) for _, own in table.groupby("target")]
    patients, n_patients = index_patients(list(table.patient_id[table.target == table.target[0]]))
    first = next(draw_weights(n_patients, Bootstrap(), block=PEER_RESAMPLES))
    Ranking(*classes[0], patients).areas(first)  # compiles

    started = time.perf_counter()
    rankings = [Ranking(scores, labels, patients) for scores, labels in classes]
    blocks = [
        [ranking.areas(weights) for ranking in rankings] for weights in draw_weights(n_patients, Bootstrap(RESAMPLES))
    ]
    engine = time.perf_counter() - started

    started = time.perf_counter()
    looped = []
    for weights in first.T:
        rows = np.repeat(np.arange(len(patients)), weights[patients])
        looped.append(
            [[area(y[rows], x[rows]) for area in (roc_auc_score, average_precision_score)] for x, y in classes]
        )
    loop = (time.perf_counter() - started) * RESAMPLES / PEER_RESAMPLES
    np.testing.assert_allclose(
        np.array(blocks[0])[..., :PEER_RESAMPLES], np.array(looped).transpose(1, 2, 0), atol=1e-12
    )
    return engine, loop


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=REFERENCE / "nih")
    config = parser.parse_args().folder / "config.yaml"
    if not config.exists():
        parser.error(f"{config} does not exist")
    use_two_cores()
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = measure_command("run", config, "--output-dir", folder, "--cores", 2)
        engine, loop = race_bootstraps(Path(folder) / "nih" / "models" / "zech" / "per_case.csv")
    print(f"scikit-learn loop, one model, AUROC and AUPRC only: {loop:.0f} s (scaled from {PEER_RESAMPLES} resamples)")
    print(f"The same in the engine, with the draw: {engine:.2f} s, {loop / engine:.0f} times as fast")
    print(f"Whole run, both models: {seconds:.1f} s, {seconds / (2 * loop):.3f} of two loops; peak {peak / 1e6:.0f} MB")
    return int(seconds > MOST_SECONDS or peak > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
