"""The bootstrap of NIH's 14 classes on one core, and one model's whole assessment on two, beside three peers.

Usage: python benchmarks/nih.py [FOLDER], where FOLDER holds the NIH reference case. Exits 1 if a target is missed.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import average_precision_score, roc_auc_score

from harness import REFERENCE, Targets, empty_kernel_cache, measure_command, one_core, timed, use_two_cores
from medassay.settings import Bootstrap
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.bootstrap import draw_weights, everyone_once, index_patients, leave_groups_out
from medassay.stats.ranking import Ranking

MODEL, RESAMPLES = "zech", 2000
SLOW_RESAMPLES = 100  # each peer's time is scaled up from these, which flatters rapidstats: it slows down with more
LEAST_KERNEL_SPEEDUP, LEAST_WHOLE_SPEEDUP = 1310, 25
AREAS = (roc_auc_score, average_precision_score)

Classes = list[tuple[Floats, Bools]]


def ours(classes: Classes, patients: Ints) -> Floats:
    """By class, area and resample. It includes the draw, and the jackknife that the intervals need."""
    n_patients = int(patients.max()) + 1
    rankings = [Ranking(scores, labels, patients) for scores, labels in classes]
    blocks = [*draw_weights(n_patients, Bootstrap(RESAMPLES)), *leave_groups_out(n_patients), everyone_once(n_patients)]
    return np.concatenate([[ranking.areas(weights) for ranking in rankings] for weights in blocks], axis=2)


def loop(classes: Classes, patients: Ints) -> Floats:
    found = []
    for weights in next(draw_weights(int(patients.max()) + 1, Bootstrap(), block=SLOW_RESAMPLES)).T:
        rows = np.repeat(np.arange(len(patients)), weights[patients])
        found.append([[area(y[rows], x[rows]) for area in AREAS] for x, y in classes])
    return np.array(found).transpose(1, 2, 0)


def by_rapidstats(classes: Classes) -> Floats:
    """It cannot resample patients, so it resamples images."""
    import rapidstats

    engine = rapidstats.Bootstrap(iterations=SLOW_RESAMPLES, method="percentile", seed=0, n_jobs=1)
    return np.array([[engine.roc_auc(y, x)[1], engine.average_precision(y, x)[1]] for x, y in classes])


def by_stambo(classes: Classes, patients: Ints) -> None:
    """It gives no point estimate, and its statistics are scikit-learn's own."""
    import stambo

    statistics = {area.__name__: lambda rows, area=area: area(rows[:, 1], rows[:, 0]) for area in AREAS}
    arrays = [np.c_[scores, labels] for scores, labels in classes]
    stambo.bootstrap_arrays(arrays, statistics, groups=patients, n_bootstrap=SLOW_RESAMPLES, seed=0, silent=True)


def race(per_case: Path, targets: Targets) -> float:
    """Returns the loop's seconds."""
    table = pd.read_csv(per_case, dtype={"patient_id": str})
    classes = [(rows.score.to_numpy(), rows.label.to_numpy(bool)) for _, rows in table.groupby("target")]
    patients, _ = index_patients(list(table.patient_id[table.target == table.target[0]]))
    ours(classes[:1], patients)  # compiles
    our_seconds, areas = timed(ours, classes, patients, repeats=5)
    looped, expected = timed(loop, classes, patients)
    np.testing.assert_allclose(areas[..., :SLOW_RESAMPLES], expected, atol=1e-12)
    rapid, points = timed(by_rapidstats, classes)
    np.testing.assert_allclose(areas[..., -1], points, atol=1e-6)
    grouped, _ = timed(by_stambo, classes, patients)
    looped, rapid, grouped = (seconds * RESAMPLES / SLOW_RESAMPLES for seconds in (looped, rapid, grouped))
    print(f"AUROC and AUPRC of 14 classes, with {RESAMPLES:,} resamples: {our_seconds:.2f} s")
    for peer, seconds, least in (
        ("a scikit-learn loop", looped, LEAST_KERNEL_SPEEDUP),
        ("rapidstats", rapid, 1),
        ("stambo", grouped, 1),
    ):
        speedup = seconds / our_seconds
        targets.check(f"  {speedup:,.0f} times as fast as {peer} ({seconds:.1f} s)", speedup > least)
    return looped


def with_one_model(source: Path, folder: Path) -> Path:
    config = Path(shutil.copytree(source, folder, copy_function=shutil.copyfile)) / "config.yaml"
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    content = yaml.safe_load(config.read_text())
    assessment = content["assessments"]["nih"]
    assessment["models"] = {MODEL: assessment["models"][MODEL]}
    assessment.pop("release", None)
    config.write_text(yaml.safe_dump(content))
    return config


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=REFERENCE / "nih")
    if not (source := parser.parse_args().folder).is_dir():
        parser.error(f"{source} does not exist")
    use_two_cores()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        config, results = with_one_model(source, Path(folder) / "nih"), Path(folder) / "results"
        with empty_kernel_cache():
            first, _ = measure_command("run", config, "--output-dir", Path(folder) / "first", "--cores", 2)
            seconds, peak = measure_command("run", config, "--output-dir", results, "--cores", 2)
        with one_core():
            looped = race(results / "nih" / "models" / MODEL / "per_case.csv", targets)
    print(f"A user's very first run, which compiles the kernels: {first:.1f} s, {looped / first:.1f} times as fast")
    targets.check(
        f"The whole assessment of one model: {seconds:.1f} s, {looped / seconds:.1f} times as fast as the loop alone; "
        f"peak {peak / 1e6:.0f} MB",
        looped >= LEAST_WHOLE_SPEEDUP * seconds,
    )
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
