"""The file that a site sends holds no id, no path and no small count, not even one that can be worked out."""

import json

import numpy as np
import pandas as pd
import pytest

from medassay.analyses.calibration.metrics import OE_RATIO
from medassay.analyses.sites.disclosure import fit_to_send
from medassay.analyses.sites.evidence import Site, SiteValue
from medassay.analyses.sites.facts import SiteFacts
from medassay.stats.significance import binomial_interval
from medassay.tasks.classification.metrics import AUROC, SENSITIVITY
from site_studies import patients_at, run_at, write
from studies import read_result

METRICS = {metric.name: metric for metric in (AUROC, SENSITIVITY, OE_RATIO)}


def leaves(content):
    if isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from leaves(item)
    else:
        yield content


def sent(values, facts, limit=5):
    return fit_to_send(Site("here", values, facts.n_patients), METRICS, facts, limit, 0.95)


def test_it_holds_no_id_no_path_and_no_small_count(tmp_path):
    cases = patients_at({"large": 2, "few events": 2, "tiny": 2}, 70)
    cases.loc[cases.site == "few events", "label"] = [1] * 7 + [0] * 63
    cases = cases[:148].assign(scanner=["rare"] * 2 + ["usual"] * 146)
    waivers = {"TUNED_ON_TEST": "MRN00003 was seen twice"}
    design = {"test_set_used_for": "threshold"}
    settings = {"subgroups": ["scanner"], "show_ids": True, "waivers": waivers, "design": design}
    study = run_at(tmp_path / "secret-folder", cases, pool_sites="site", smallest_count=10, **settings)
    path = study.results / "s" / "site_summary.json"
    summary, text = read_result(path), path.read_text()
    for word in (*cases.case_id, *cases.patient_id, "secret-folder", str(tmp_path), ".csv", ".yaml", "rare"):
        assert word not in text
    assert summary["waived"] == ["TUNED_ON_TEST"]
    sites = {site["name"]: site for site in summary["models"]["m"]["sites"]}
    assert all(number >= 10 for number in leaves(sites) if type(number) is int)
    assert all(value["estimate"] is not None for value in sites["large"]["values"])
    # An O/E ratio's standard error alone would give back the number of events.
    assert [number for number in leaves(sites["few events"]) if type(number) in (int, float)] == [70]
    assert not any(type(number) in (int, float) for number in leaves(sites["tiny"]))
    assert sites["tiny"]["case_list_sha256"] == ""


@pytest.mark.slow
def test_sites_that_are_really_patients_are_not_named(tmp_path):
    cases = patients_at({"A": 2}, 12)
    study = run_at(tmp_path / "study", cases.assign(mrn=cases.patient_id), pool_sites="mrn")
    for file in ("site_summary.json", "results.md", "models/m/sites.csv"):
        assert "MRN0" not in study.report(file)


@pytest.mark.slow
def test_a_blocked_run_sends_no_result(study):
    write(study, patients_at({"A": 2}), design={"test_set_used_for": "threshold"}).assess(with_report=True)
    summary = read_result(study.results / "s" / "site_summary.json")
    assert (summary["status"], summary["models"]) == ("blocked", {})


def sensitivity(n_found, n_positive):
    low, high = binomial_interval(n_found, n_positive, 0.95)
    error = (1 / n_found + 1 / (n_positive - n_found)) ** 0.5 if 0 < n_found < n_positive else None
    value = SiteValue("1", "sensitivity", n_found / n_positive, low, high, error, n_behind=n_positive)
    return sent([value], SiteFacts("all", 200, 200, sides={"1": (n_positive, 200 - n_positive)}, is_classifier=True))


@pytest.mark.parametrize("n_found", [range(78, 83), range(5)], ids=["few missed", "few found"])
def test_a_share_is_sent_alike_whatever_its_small_count(n_found):
    first, *others = (sensitivity(n, 82) for n in n_found)
    assert all(other == first for other in others)
    (value,) = first.values
    assert value.is_approximate and value.se
    assert value.estimate == pytest.approx(np.mean(n_found) / 82, abs=0.01)


def test_a_share_without_a_small_count_is_only_rounded():
    (value,) = sensitivity(77, 82).values
    assert not value.is_approximate and value.estimate == pytest.approx(77 / 82, abs=1e-3)
    assert sensitivity(6, 8).values[0].estimate is None


@pytest.mark.parametrize(
    ("n_by_class", "shown"),
    [
        ({"a": 50, "b": 30, "c": 20, "d": 3}, {"a", "b"}),
        ({"a": 50, "b": 30, "c": 1, "d": 2}, {"a"}),
        ({"a": 50, "b": 30, "c": 4, "d": 4}, {"a", "b"}),
        ({"a": 50, "b": 30, "c": 5, "d": 5}, {"a", "b", "c", "d", "macro"}),
    ],
)
def test_a_small_class_cannot_be_found_by_subtraction(n_by_class, shown):
    total = sum(n_by_class.values())
    sides = {name: (n, total - n) for name, n in n_by_class.items()}
    facts = SiteFacts("all", total, total, sides=sides, is_classifier=True, has_exclusive_classes=True)
    values = [SiteValue(target, "auroc", 0.8, 0.7, 0.9, 0.2, n_behind=5) for target in (*sides, "macro")]
    assert {value.target for value in sent(values, facts).values if value.estimate} == shown


@pytest.mark.slow
def test_the_conventions_of_a_segmentation_name_no_folder(study):
    import scans

    masks = [np.roll(scans.square(), shift % 3 + 1, 0) for shift in range(8)]
    study.save("cases.csv", pd.DataFrame({"case_id": [f"c{n}" for n in range(8)]}))
    assert scans.write(study, [scans.square()] * 8, masks).assess(with_report=True) == []
    model = read_result(study.results / "s" / "site_summary.json")["models"]["m"]
    assert model["conventions"]["surface"] == "border" and model["sites"][0]["values"][0]["se"] > 0
    assert "/" not in json.dumps(model)
