"""Only a file that medassay wrote is replaced or removed, and the ledger's count is never reset."""

import json
import re

import pytest
import yaml

import marks
from lowest_versions import declared
from medassay.cli import main
from medassay.config.load import load_config
from medassay.pipeline.ownership import has_our_signature
from scans import shown
from studies import CHECKOUT, binary_tables

CASES, PREDICTIONS = binary_tables(40)
BOTH = {"m": {"predictions": "m.csv"}, "v2": {"predictions": "m.csv"}}


@pytest.mark.slow
def test_a_users_files_are_safe_on_a_later_run_too(study):
    assert study.write(CASES, PREDICTIONS).run().returncode == 0
    users_files = [study.results / "s" / "comparison.csv", study.model_file("metrics.csv", model="v2")]
    for path in users_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("baseline,candidate,cohort,subgroup,my notes\n")
    done = study.write(models=BOTH, release={"baseline": "m", "margin": 0.1}).run()
    assert done.returncode == 2 and all(str(path) in done.stderr for path in users_files)
    assert study.status()["status"] == "error"

    # A run that has no use for those names leaves them alone, and refuses to replace a result that was edited.
    edited = study.model_file("metrics.csv")
    edited.write_text(edited.read_text() + "checked by me\n")
    done = study.write(threshold=0.4).run()
    assert done.returncode == 2 and "changed after medassay wrote it" in done.stderr
    edited.rename(edited.with_name("mine.csv"))
    assert study.run().returncode == 0
    assert all("my notes" in path.read_text() for path in users_files)


def test_a_users_own_table_of_lesions_is_not_replaced(study):
    boxes = f"{marks.BOX}\nc0,1,1,9,9\n"
    marks.write(study, boxes, boxes).model_file("lesions.csv").parent.mkdir(parents=True)
    study.model_file("lesions.csv").write_text("mine")
    assert "did not write" in study.refusal() and study.model_file("lesions.csv").read_text() == "mine"


def test_a_gate_replaces_only_a_verdict(study):
    out = study.folder / "notes.json"
    command = ["gate", "split", "--splits", str(study.folder / study.save("s.csv", CASES)), "--out", str(out)]
    out.write_text('{"mine": 1}')
    assert main(command) == 2 and json.loads(out.read_text()) == {"mine": 1}
    out.write_text("")
    assert main(command) == main(command) == 0


def test_a_test_sets_uses_are_counted_by_split(study):
    for power in (1, 2):
        shown(study.write(CASES, PREDICTIONS.assign(score=PREDICTIONS.score**power)))
    text = shown(study.write(evaluate_on=["test", "val"]))
    assert (
        "test set has been used for 3 evaluations" in text and "validation set has been used for 1 evaluation " in text
    )
    assert "used for 4 evaluations" in shown(study.write(threshold=0.3))


@pytest.mark.parametrize("output_dir", ["results", "."])
def test_the_results_are_not_taken_for_a_release(study, output_dir):
    study.save("v1/test.csv", PREDICTIONS)
    study.write(CASES, models=None, releases="{model}/test.csv")
    study.config.write_text(f"output_dir: '{output_dir}'\n{study.config.read_text()}")
    assert study.run().returncode == 0
    (entry,) = load_config(study.config).assessments
    assert [model.name for model in entry.models] == ["v1"] and not entry.unread


def test_the_conda_environment_allows_what_the_package_allows():
    *from_conda, _, from_pip = yaml.safe_load((CHECKOUT / "config" / "environment.yaml").read_text())["dependencies"]
    listed = [*from_conda, *from_pip["pip"]]
    ranges = dict(re.fullmatch(r"(\S+?)(?:-base)? (.*)", line).groups() for line in listed)
    needed = {name: versions for name, versions in declared().items() if name not in ("snakemake", "pygments")}
    assert ranges == {"python": ">=3.11", **needed}


def test_each_result_is_known_by_its_beginning_after_an_interrupted_run(study):
    assert study.write(*binary_tables(), subgroups=["site"]).assess(with_report=True) == []
    results = [path for pattern in ("*.csv", "*.md", "*.html") for path in (study.results / "s").rglob(pattern)]
    assert {"results.md", "subgroup_differences.csv"} <= {path.name for path in results}
    assert [path.name for path in results if not has_our_signature(path)] == []
