import json
import shutil

import pytest

from medassay.cli import main
from medassay.pipeline.status import mark_running
from studies import Study, binary_tables, snakemake


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study, (cases, predictions) = Study(tmp_path_factory.mktemp("verify") / "study"), binary_tables()
    study.save("scores/test.csv", predictions)
    assert study.write(cases, model={"predictions": "scores"}).run().returncode == 0
    return study


@pytest.fixture
def copy(original, tmp_path):
    """The original stays whole, so a change is found only if the copy is held against its own inputs."""
    return shutil.copytree(original.folder, tmp_path / "moved")


def verify(capsys, *arguments):
    code = main(["verify", *map(str, arguments)])
    return code, "".join(capsys.readouterr())


def test_untouched_results_verify_and_nothing_is_written(original, copy, capsys):
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    for folder in (original.results, copy / "results", copy / "results" / "s"):
        code, output = verify(capsys, folder)
        config = folder.parent / "config.yaml" if folder.name == "results" else copy / "config.yaml"
        assert (code, f"2 inputs and {config} are as recorded" in output) == (0, True)
    assert before == {path: path.stat().st_mtime_ns for path in copy.rglob("*")}


def test_every_input_and_result_is_covered(copy, capsys):
    files = [path for path in copy.rglob("*.*") if path.is_file() and "/." not in str(path.relative_to(copy))]
    files = [path for path in files if path.name not in ("provenance.json", "config.yaml")]
    assert {path.suffix for path in files} == {".csv", ".json", ".jsonl", ".html", ".md", ".svg", ".png"}
    for path in files:
        content = path.read_bytes()
        for how, harm in (("changed", lambda path=path: path.write_bytes(b"x")), ("missing", path.unlink)):
            harm()
            code, output = verify(capsys, copy / "results")
            assert (code, f"{how} {'result' if 'results' in path.parts else 'input'}: {path}" in output) == (1, True)
        path.write_bytes(content)
    assert verify(capsys, copy / "results")[0] == 0


def test_a_copy_without_its_config_is_not_held_against_the_original(copy, capsys):
    (copy / "config.yaml").unlink()
    code, output = verify(capsys, copy / "results")
    assert (code, f"missing config: {copy}" in output) == (1, True)


@pytest.mark.slow
def test_an_absolute_path_stays_where_it_is_when_a_study_is_copied(study, tmp_path, capsys):
    assert study.write(*binary_tables(), model={"predictions": str(study.folder / "m.csv")}).run().returncode == 0
    moved = shutil.copytree(study.folder, tmp_path / "moved")
    assert verify(capsys, moved / "results")[0] == 0
    study.save("m.csv", "case_id,score\n")
    code, output = verify(capsys, moved / "results")
    assert (code, f"changed input: {study.folder}" in output) == (1, True)


def test_an_assessment_that_was_never_run_is_a_change(copy, capsys):
    (copy / "config.yaml").write_text((copy / "config.yaml").read_text() + "  added: {task: binary}\n")
    assert [verify(capsys, copy / folder)[0] for folder in ("results", "results/s")] == [1, 0]


def test_a_new_file_among_the_inputs_is_a_change(copy, capsys):
    (copy / "scores" / "more.csv").write_text("case_id,score\n")
    code, output = verify(capsys, copy / "results")
    assert (code, "new input" in output) == (1, True)
    assert verify(capsys, copy / "results", "--results-only")[0] == 0


def test_a_setting_is_a_change_and_a_comment_is_none(copy, capsys):
    config = copy / "config.yaml"
    config.write_text(f"# A remark.\n{config.read_text()}")
    assert verify(capsys, copy / "results")[0] == 0
    config.write_text(config.read_text().replace("split_seed: 1", "split_seed: 2"))
    code, output = verify(capsys, copy / "results")
    assert (code, "changed config" in output) == (1, True)


@pytest.mark.parametrize("edit", [{"assessments": {}}, {"exit_code": 1}, {"releases": {"s": {"m": "replace"}}}, None])
def test_an_edited_status_or_an_unfinished_run_does_not_verify(copy, capsys, edit):
    status = copy / "results" / "status.json"
    if edit:
        status.write_text(json.dumps(json.loads(status.read_text()) | edit))
    else:
        mark_running(copy / "results", ["s"])
    assert verify(capsys, copy / "results")[0] == 1


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": 1}', '{"format_version": 99'])
def test_a_damaged_provenance_or_another_folder_is_bad_input(copy, capsys, content):
    (copy / "results" / "s" / "provenance.json").write_text(content)
    assert [verify(capsys, folder)[0] for folder in (copy / "results", copy, copy / "absent")] == [2, 2, 2]


@pytest.mark.slow
def test_snakemakes_report_holds_ours_and_never_an_outdated_one(study, tmp_path):
    cases, predictions = binary_tables()
    arguments, packed = ("--configfile", study.write(cases, predictions).config), tmp_path / "packed.html"
    done = snakemake(*arguments, "--cores", 2, "--report", packed, "--report-after-run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    packed.unlink()
    assert snakemake(*arguments, "--report", packed, cwd=tmp_path).returncode == 0
    assert all(name in packed.read_text() for name in ("report.html", "results.md", "metrics.csv"))
    packed.unlink()
    assert snakemake(*arguments, "--report=s/report.html", cwd=tmp_path).returncode == 2
    study.save("m.csv", predictions.assign(score=0.5))
    done = snakemake(*arguments, "--report", packed, cwd=tmp_path)
    assert (done.returncode, "out of date" in done.stderr, packed.exists()) == (2, True, False)
