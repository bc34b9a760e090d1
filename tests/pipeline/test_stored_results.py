"""Results that a release wrote must open in every later one. Never regenerate tests/stored/; add a folder beside it."""

import json
import shutil

import jsonschema
import pandas as pd
import pytest

from medassay.cli import main
from studies import CHECKOUT, SCHEMA_OF, medassay, read_metrics, read_result

pytestmark = pytest.mark.parametrize(
    "stored", sorted((CHECKOUT / "tests" / "stored").glob("format_*")), ids=lambda own: own.name
)


def test_they_fit_the_schemas_and_verify(stored):
    results = stored / "results"
    assert len([read_result(path) for name in SCHEMA_OF for path in results.rglob(name)]) == 9
    schema = json.loads((CHECKOUT / "schemas" / "ledger.schema.json").read_text())
    for line in (results / "effusion" / "ledger.jsonl").read_text().splitlines():
        jsonschema.validate(json.loads(line), schema)
    assert main(["verify", str(results)]) == 0
    assert main(["gate", "metrics", "--strict", "--manifest", str(next(results.rglob("metrics_manifest.json")))]) == 0


def test_a_later_run_takes_them_over_and_continues_the_ledger(stored, tmp_path):
    study = shutil.copytree(stored, tmp_path / "study")
    old, new = (folder / "results" / "effusion" for folder in (stored, study))
    scores = pd.read_csv(study / "releases" / "v2.csv")
    scores.assign(score=scores.score**2).to_csv(study / "releases" / "v3.csv", index=False)
    done = medassay("run", study / "config.yaml")
    assert done.returncode == 0, done.stderr

    before, after = ((folder / "ledger.jsonl").read_bytes() for folder in (old, new))
    assert after.startswith(before)
    assert [json.loads(line)["model"] for line in after.splitlines()] == ["v1", "v2", "v3"]
    report = (new / "results.md").read_text()
    assert "used for 3 evaluations" in report and "damaged" not in report and "had first been seen" not in report
    was, now = (read_metrics(folder / "models" / "v2" / "metrics.csv") for folder in (old, new))
    # That version's clustered DeLong variance was too small.
    is_variance = was.index.get_level_values("metric") == "auroc_variance"
    pd.testing.assert_series_equal(now.estimate[was.index[~is_variance]], was.estimate[~is_variance])
    assert (now.estimate[was.index[is_variance]] / was.estimate[is_variance]).between(1, 1.1).all()
    assert not list(new.glob("figures/*.new.*"))
    assert main(["verify", str(study / "results")]) == 0
