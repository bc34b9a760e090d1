"""Installed outside the checkout, the command still finds its workflow."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from browser import assert_pages_are_sound
from studies import CHECKOUT, binary_tables, read_result


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)  # by way of the sdist
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


def install(source, tmp_path):
    """Into a new environment that borrows this one's libraries, so that it needs no network."""
    home, work = tmp_path / "environment", tmp_path / "work"
    venv.create(home)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python, command = home / "bin" / "python", home / "bin" / "medassay"
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--ignore-installed",
        source(tmp_path),
    )
    work.mkdir()
    options = {"cwd": work, "env": {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}}
    assert str(packages) in call(python, "-c", "from medassay.resources import SNAKEFILE; print(SNAKEFILE)", **options)
    return command, work, options


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_the_installed_command_gives_a_report(source, tmp_path, study):
    command, work, options = install(source, tmp_path)
    # Both install a wheel, so only the slow one waits for the demo.
    config, name = ((), "effusion") if source is git_url else ((study.write(*binary_tables()).config,), "s")
    results = study.results if config else work / "results"
    assert str(results / name / "report.html") in call(command, "run", *config, **options)
    assert read_result(results / "status.json")["status"] == "passed"
    assert "AUROC" in (results / name / "report.html").read_text()
    call(command, "init", "binary", **options)
    assert (work / "config.yaml").exists()


# The reference data holds further studies, of tasks and formats that medassay does not assess.
REFERENCE_CONFIGS = [
    "abdomen/config.yaml",
    "adrenalmnist3d/config.yaml",
    "breastmnist/config.yaml",
    "cad-vs-readers/config.yaml",
    "cardiac-surgery/config.yaml",
    "chestxray8-boxes/config.yaml",
    "clam-nsclc/config.yaml",
    "clam-nsclc/external.yaml",
    "dermamnist/lesions.yaml",
    "dermamnist/official.yaml",
    "detection-maps/config.yaml",
    "dicom-seg/config.yaml",
    "ejection-fraction/config.yaml",
    "gbsg/config.yaml",
    "lesion-wise/config.yaml",
    "luna16/config.yaml",
    "nih/config.yaml",
    "panda/config.yaml",
    "picai-sites/config.yaml",
    "pneumoniamnist/config.yaml",
    "ralo/config.yaml",
    "retinamnist/config.yaml",
    "rtstruct/config.yaml",
    "spine/config.yaml",
    "tcga-glioma/config.yaml",
    "vandyke/config.yaml",
    "yolo/config.yaml",
]


@pytest.mark.slow
def test_every_reference_config_runs_through_the_wheel(reference, tmp_path):
    command, work, options = install(wheel, tmp_path)
    ended = {}
    for config in (reference / path for path in REFERENCE_CONFIGS):
        name = f"{config.parent.name}-{config.stem}"
        ended[name] = subprocess.run([command, "run", config, "--output-dir", name], **options).returncode
        call(command, "verify", name, **options)
    failed = {name: code for name, code in ended.items() if code}
    assert failed == {"dermamnist-lesions": 1, "cardiac-surgery-config": 1}  # a real leak, and a real drift
    assert_pages_are_sound(*work.glob("*/*/report.html"))
