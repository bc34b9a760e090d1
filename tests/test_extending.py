"""docs/architecture.md says how to add a metric, a task and an analysis. These tests do just that, to a copy."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import jaccard_score

from studies import Study, binary_tables, copy_of_the_checkout, read_result, snakemake

# A task whose models estimate a volume: a number for each case.
VOLUME_TASK = {
    "__init__.py": '"""Estimating a volume."""\n',
    "options.py": '''
from typing import ClassVar

from pydantic import Field

from medassay.evaluation.options import TaskOptions
from medassay.options.types import Positive


class VolumeOptions(TaskOptions):
    """For the task `volume`."""

    title: ClassVar[str] = "Volumes"
    column_roles: ClassVar[dict[str, str]] = {"volume": "The volume, in mL."}
    late_keys: ClassVar[tuple[str, ...]] = ("tolerance_ml",)

    tolerance_ml: Positive = Field(5, description="The largest error that counts as agreement.")


OPTIONS = VolumeOptions
''',
    "metrics.py": """
from medassay.stats.metric import Metric

# Nothing in these names says which way is better.
GAP = Metric(name="gap", label="Mean gap", description="The mean absolute error.", better="lower", lowest=0, unit="mL")
CLOSE = Metric(
    name="close",
    label="Share within tolerance",
    description="The share of cases whose error is within the tolerance.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)
""",
    "task.py": """
import numpy as np

from medassay.cohort.cohort import ReferenceRead
from medassay.cohort.columns import find_role, missing_role
from medassay.cohort.predictions import read_predictions
from medassay.errors import Problems
from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import estimate_everywhere
from medassay.evaluation.task import Measured, Scored, Scoring, Task
from medassay.formats.values import read_numbers
from medassay.stats.estimates import Measure
from medassay.tasks.volume.metrics import CLOSE, GAP
from medassay.tasks.volume.options import VolumeOptions


def read_volumes(table, rows, settings):
    column = find_role(table, "volume", settings.columns)
    if column is None:
        raise missing_role(table, "volume")
    return read_numbers(table, column, rows)


class Volume(Task):
    def read_reference(self, cases, settings):
        return ReferenceRead({"volumes": read_volumes(cases.table, cases.rows, settings)}, notes=[])

    def score_cases(self, request, work):
        problems = Problems()
        files = read_predictions(request.model, request.cohort, request.settings, request.known_cases, problems)
        problems.raise_any()
        truth, splits = np.array(request.cohort.reference["volumes"]), {}
        for part in files.parts:
            errors = np.array(read_volumes(part.table, part.rows, request.settings)) - truth[part.cases]
            splits[part.split] = Scored(np.array(part.cases), errors)
        return Scoring(splits, files.notes, files.warnings)

    def case_columns(self, settings):
        return ["error"]

    def case_rows(self, run, split):
        scored = run.scored[split]
        return [(case, "all", [error]) for case, error in zip(scored.cases.tolist(), scored.values.tolist())]

    def measure(self, run):
        tolerance = VolumeOptions.of(run.settings).tolerance_ml

        def statistics_of(part):
            gaps = np.abs(part.scored.values)
            rows = Rows(part, part.scored.cases, np.column_stack([gaps, gaps <= tolerance]))
            support = rows.support(np.isfinite(gaps))
            return [rows.statistic([Measure("all", GAP, support), Measure("all", CLOSE, support)], medians=False)]

        return Measured(estimate_everywhere(run, statistics_of))

    def headline(self, cohort, estimates):
        return "all", GAP.name


TASK = Volume()
""",
}

# An analysis of any task, which reads a file of its own.
COSTS_ANALYSIS = {
    "__init__.py": '"""What each case costs."""\n',
    "options.py": '''
from typing import ClassVar

from pydantic import Field

from medassay.analyses.options import AnalysisOptions
from medassay.options.types import File


class CostOptions(AnalysisOptions):
    """What a case costs."""

    title: ClassVar[str] = "Costs"
    late_keys: ClassVar[tuple[str, ...]] = ("price",)

    price: File | None = Field(None, description="A file that holds the price of a case.")

    def input_files(self, model):
        return [self.price] if self.price else []


OPTIONS = CostOptions
''',
    "metrics.py": """
from medassay.stats.metric import Metric

COST = Metric(name="cost", label="Cost of the test set", better="lower", lowest=0)
""",
    "report.py": """
from medassay.report.blocks import Section, Text
from medassay.report.parts import ReportPart


class CostReport(ReportPart):
    def further_sections(self, results):
        return [Section("Costs", [Text("Every case has the same price.")])]


REPORT = CostReport()
""",
    "analysis.py": """
from dataclasses import replace
from pathlib import Path

from medassay.analyses.costs.metrics import COST
from medassay.analyses.costs.options import CostOptions
from medassay.evaluation.task import Measured


def measure(task, run, estimates):
    price = CostOptions.of(run.settings).price
    if price is None:
        return Measured([])
    row = estimates[0]
    cost = float(Path(price).read_text()) * row.n_cases
    return Measured([replace(row, definition=COST, estimate=cost, ci_low=None, ci_high=None, notes=())])
""",
}

# A metric, as the docstring of classification's `metrics.py` gives it.
CSI_METRIC = """
CSI = Metric(name="csi", label="CSI", description="TP / (TP + FP + FN).", better="higher", lowest=0, highest=1)


def csi(counts):
    return ratio(counts.tp, counts.tp + counts.fp + counts.fn)


THRESHOLD_METRICS.append(ThresholdMetric(definition=CSI, formula=csi))
"""


def add_folder(checkout, registry, name, files, *, before, line):
    package = checkout / "workflow_scripts" / "medassay" / registry
    (package / name).mkdir()
    for file, source in files.items():
        (package / name / file).write_text(source)
    text = (package / "__init__.py").read_text()
    assert text.count(before) == 1
    (package / "__init__.py").write_text(text.replace(before, f"{line}\n    {before}"))


def run(study, checkout):
    return snakemake("--cores", 2, "--configfile", study.config, cwd=study.folder, snakefile=checkout / "Snakefile")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = copy_of_the_checkout(tmp_path_factory.mktemp("checkout"))
    add_folder(checkout, "tasks", "volume", VOLUME_TASK, before='"detection": ', line='"volume": "volume",')
    add_folder(checkout, "analyses", "costs", COSTS_ANALYSIS, before='"release",', line='"costs",')
    with (checkout / "workflow_scripts/medassay/tasks/classification/metrics.py").open("a") as file:
        file.write(CSI_METRIC)
    return checkout


@pytest.fixture(scope="module")
def volumes(checkout, tmp_path_factory):
    """A finished run of three models, and each one's absolute errors."""
    rng, n = np.random.default_rng(0), 200
    ids, truth = [f"c{i:03d}" for i in range(n)], rng.normal(120, 20, n).round(1)
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "ml": truth, "site": ["north", "south"] * (n // 2)})
    study, gaps = Study(tmp_path_factory.mktemp("volumes") / "study"), {}
    for name, spread in (("old", 6), ("better", 3), ("worse", 12)):
        predicted = (truth + rng.normal(0, spread, n)).round(2)
        study.save(f"{name}.csv", pd.DataFrame({"case_id": ids, "ml": predicted}).sample(frac=1, random_state=0))
        gaps[name] = np.abs(predicted - truth)
    study.save("price.txt", "2.5")
    study.write(
        cases,
        task="volume",
        split_source="external",
        columns={"volume": "ml"},
        tolerance_ml=4,
        price="price.txt",
        subgroups=["site"],
        models={name: {"predictions": f"{name}.csv"} for name in gaps},
        release={"baseline": "old", "margin": 0.5},
        resamples=500,
    )
    done = run(study, checkout)
    assert done.returncode == 0, done.stderr
    return study, gaps


def test_a_new_task_gets_intervals_and_subgroups(volumes):
    study, gaps = volumes
    metrics, gap = study.metrics(model="old"), gaps["old"]
    mean = metrics.loc["test", "all", "all", "gap"]
    assert mean.estimate == pytest.approx(gap.mean())
    by_students_t = stats.t.interval(0.95, len(gap) - 1, gap.mean(), stats.sem(gap))
    assert (mean.ci_low, mean.ci_high) == pytest.approx(by_students_t, abs=0.1)

    close, exact = metrics.loc["test", "all", "all", "close"], stats.binomtest(int((gap <= 4).sum()), len(gap))
    assert (close.estimate, close.ci_low, close.ci_high) == pytest.approx((exact.statistic, *exact.proportion_ci()))
    assert metrics.loc["test", "site=south", "all", "gap"].estimate == pytest.approx(gap[1::2].mean())


def test_a_new_tasks_headline_is_tested_between_subgroups(volumes):
    study, gap = volumes[0], volumes[1]["old"]
    north = pd.read_csv(study.model_file("subgroup_differences.csv", model="old")).iloc[0]
    assert (north.metric, north.difference) == ("gap", pytest.approx(gap[::2].mean() - gap[1::2].mean()))
    assert north.p_value == pytest.approx(stats.ttest_ind(gap[::2], gap[1::2]).pvalue, abs=0.05)


def test_a_new_tasks_release_is_judged_in_its_metrics_direction(volumes):
    candidates = read_result(volumes[0].results / "s" / "release.json")["candidates"]
    assert {name: entry["verdict"] for name, entry in candidates.items()} == {"better": "replace", "worse": "keep"}


def test_a_new_task_gets_a_report(volumes):
    study, gaps = volumes
    report = study.report("results.md")
    for expected in ("Mean gap", "Share within tolerance", "The mean absolute error.", "south", "replace"):
        assert expected.casefold() in report.casefold()
    assert f"{gaps['better'].mean():.3f}" in report
    assert 'alt="Results by subgroup" src="data:image/svg' in study.report()
    assert json.loads((study.results / "status.json").read_text())["status"] == "passed"


def test_a_new_analysis_is_measured_and_its_file_is_an_input(volumes):
    study, _ = volumes
    assert study.metrics(model="old").loc["test", "all", "all", "cost"].estimate == 500
    assert "Every case has the same price." in study.report()
    inputs = read_result(study.results / "s" / "provenance.json")["inputs"]
    assert str(study.folder / "price.txt") in [file["path"] for file in inputs]


@pytest.mark.slow
def test_a_metric_added_in_one_file_is_measured_judged_and_reported(study, checkout):
    rng, n = np.random.default_rng(0), 400
    ids, labels = [f"c{i:03d}" for i in range(n)], rng.random(n) < 0.4
    scores = {name: stats.norm.cdf(gap * (labels - 0.5) + rng.normal(size=n)) for name, gap in (("old", 1), ("new", 3))}
    for name, values in scores.items():
        study.save(f"{name}.csv", pd.DataFrame({"case_id": ids, "score": values}))
    study.write(
        pd.DataFrame({"case_id": ids, "patient_id": ids, "label": labels.astype(int)}),
        split_source="external",
        models={name: {"predictions": f"{name}.csv"} for name in scores},
        release={"baseline": "old", "metric": "csi", "margin": 0.02},
    )
    done = run(study, checkout)
    assert done.returncode == 0, done.stderr

    csi = study.metrics(model="new").loc["test", "all", "1", "csi"]
    assert csi.estimate == pytest.approx(jaccard_score(labels, scores["new"] >= 0.5))
    assert csi.ci_low < csi.estimate < csi.ci_high
    candidate = read_result(study.results / "s" / "release.json")["candidates"]["new"]
    assert candidate["verdict"] == "replace"
    assert [(row["metric"], row["better"]) for row in candidate["criteria"]] == [("csi", "higher")]
    assert f"{csi.estimate:.3f}" in study.report("results.md")
    assert "CSI was defined as follows. TP / (TP + FP + FN)." in study.report("results.md")


def test_a_new_tasks_keys_are_validated(study, checkout):
    cases, predictions = binary_tables(10)
    others = {"t": {"tolerance_ml": 4}}
    study.write(cases, predictions, task="volume", tolerance_ml=-1, tolerence_ml=2, threshold=0.5, others=others)
    done = run(study, checkout)
    assert done.returncode == 2
    assert "s.tolerance_ml: -1 is out of range. Give a number that is above 0." in done.stderr
    assert "s.tolerence_ml: the key is unknown. Did you mean 'tolerance_ml'?" in done.stderr
    assert "s.threshold: a volume task has no use for this" in done.stderr
    assert "t.tolerance_ml: a binary task has no use for this key. Remove the key; it is for volume." in done.stderr
