"""A job starts no more threads than Snakemake gave it."""

import os
import sys

import pytest
import SimpleITK

from studies import binary_tables

COUNT_AT_EXIT = """
import atexit, os, sys

def count():
    if sys.argv[0].endswith("run_step.py"):
        itk = sys.modules.get("SimpleITK")
        pools = [itk.ProcessObject.GetGlobalDefaultNumberOfThreads()] if itk else []
        with open(os.environ["THREAD_LOG"], "a") as log:
            print(sys.argv[1], max([len(os.listdir("/proc/self/task")), *pools]), file=log)

atexit.register(count)
"""


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() < 2, reason="it needs /proc, and cores to stray onto")
@pytest.mark.slow
def test_one_threaded_rules_use_one_thread(study, tmp_path):
    cases, _ = binary_tables(patients=8)
    mask = SimpleITK.Image([6, 6, 6], SimpleITK.sitkUInt8)
    mask[2:4, 2:4, 2:4] = 1
    (study.folder / "masks").mkdir()
    (study.folder / "labels").mkdir()
    for case in cases.case_id:
        for folder in ("masks", "labels"):
            SimpleITK.WriteImage(mask, study.folder / folder / f"{case}.mha")
    study.write(cases, task="segmentation", reference="labels", model={"predictions": "masks"})
    (tmp_path / "sitecustomize.py").write_text(COUNT_AT_EXIT)
    log = tmp_path / "threads"
    done = study.run("--cores", 2, env=os.environ | {"PYTHONPATH": str(tmp_path), "THREAD_LOG": str(log)})
    assert done.returncode == 0, done.stderr
    threads = dict(line.split() for line in log.read_text().splitlines())
    assert threads.pop("cohort") in ("1", "2")  # Arrow's CSV parser has a thread that only hands it the file's bytes
    assert {"batch", "metrics", "report"} <= set(threads) and set(threads.values()) == {"1"}, threads
