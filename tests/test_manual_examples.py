"""The manual's configs, commands and programs, run as they stand."""

import re
import shlex

import pytest
import yaml

import manual_files
from archives import make_archive
from medassay.cli import main
from studies import CHECKOUT, binary_tables, medassay, read_result


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def commands(page):
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["medassay"]]


CONFIGS = {next(iter(yaml.safe_load(text)["assessments"])): text for text in blocks("docs/walkthrough.md", "yaml")}


def walk(folder, name):
    manual_files.WALKS[name][0](folder)
    (folder / "config.yaml").write_text(CONFIGS[name])


@pytest.mark.parametrize("name", CONFIGS)
def test_each_walks_config_reads_the_files_that_it_describes(name, tmp_path):
    walk(tmp_path, name)
    assert main(["check", str(tmp_path / "config.yaml")]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_each_walk_ends_in_a_verdict(name, tmp_path):
    walk(tmp_path, name)
    _, ran, _ = done = [medassay(*words, cwd=tmp_path) for words in commands("docs/walkthrough.md")]
    assert [own.returncode for own in done] == [0, 0, 0], [own.stdout + own.stderr for own in done]
    assert manual_files.WALKS[name][1] in ran.stdout


def test_the_readmes_commands_give_a_report_and_end_in_a_few_lines(tmp_path):
    manual_files.binary(tmp_path)
    (tmp_path / "config.yaml").write_text(blocks("README.md", "yaml")[0])
    checked, ran = (medassay(*words, cwd=tmp_path) for words in commands("README.md"))
    assert (checked.returncode, ran.returncode) == (0, 0), checked.stderr + ran.stderr
    (headline,) = read_result(tmp_path / "results" / "status.json")["headlines"]["effusion"]
    assert re.fullmatch(r"v1: AUROC 0\.\d{3} \(0\.\d{3} to 0\.\d{3}\)", headline)
    assert all(own in ran.stdout for own in ("passed", headline, str(tmp_path / "results/effusion/report.html")))
    assert len(ran.stdout.splitlines()) < 20


def test_the_gates_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    binary_tables()[0].to_csv("splits.csv", index=False)
    (tmp_path / "metrics_manifest.json").write_text(blocks("docs/gates.md", "json")[0])
    (tmp_path / "paper.md").write_text("Dice was 0.91 (95% CI 0.89 to 0.93), and HD95 4.1 mm.")
    (tmp_path / "uncertainty_manifest.json").write_text('{"deployment_claim": true, "uncertainty_method": "none"}')
    (tmp_path / "explainability_report.json").write_text('{"method": "Grad-CAM", "interpretation": "validation"}')
    assert [main(words) for words in commands("docs/gates.md")] == [0, 0, 0, 1, 1]


def test_medmnists_commands_and_program_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual_files.medmnist(tmp_path)
    make_archive(tmp_path / "data", "pneumoniamnist", 64)
    assert [main(words) for words in commands("docs/medmnist.md")] == [0] * 4
    exec(blocks("docs/medmnist.md", "python")[0], {})
    assert len(list(tmp_path.glob("export/pneumoniamnist_64/*.png"))) == 93
    assert len(list(tmp_path.glob("runs/*AUC*@run1.csv"))) == 2


@pytest.mark.parametrize(
    "program",
    blocks("docs/python.md", "python"),
    ids=["notebook", "classifier", "regression", "survival", "masks", "gates"],
)
def test_the_python_pages_programs_run(program, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    manual_files.binary(tmp_path)
    exec(program, {})
    printed = capsys.readouterr().out
    assert printed.startswith(("0.", "OK", "mae 4.87")) and "None" not in printed
