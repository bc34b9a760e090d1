"""`medassay pool`."""

import json
import shutil

import pandas as pd
import pytest

from medassay.analyses.sites.catalogue import metric_called
from medassay.analyses.sites.combine import combine
from medassay.analyses.sites.conventions import conventions_of
from medassay.analyses.sites.evidence import Evidence, Site, SiteValue
from medassay.analyses.sites.published import read_published
from medassay.analyses.sites.summary import Contribution
from medassay.errors import InputError
from medassay.formats.write import write_json
from site_studies import patients_at, pool, pooled_in, read_sites, run_at, write
from studies import CHECKOUT, read_result

NUMBERS = ["n_sites", "estimate", "ci_low", "ci_high", "pi_low", "pi_high", "tau2"]
CASES = patients_at({"leeds": 1.2, "york": 2.4}, 80)
TABLE = "site,metric,estimate,ci_low,ci_high\nA,auroc,0.8,0.7,0.87\nB,auroc,0.7,0.6,0.78\n"


@pytest.fixture(scope="module")
def hospitals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospitals")
    return [run_at(folder / name, cases).results for name, cases in CASES.groupby("site")]


@pytest.fixture
def summaries(hospitals, tmp_path):
    """The files as they arrive, with nothing else of the runs."""
    return [shutil.copy(run / "s" / "site_summary.json", tmp_path / f"{run.parent.name}.json") for run in hospitals]


@pytest.fixture
def refusal(capsys, tmp_path):
    def refused(*inputs, out=tmp_path / "out"):
        assert pool(*inputs, "--out", out) == 2
        assert not (tmp_path / "out").exists()
        return capsys.readouterr().err

    return refused


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def table_at(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_euroscore_pools_to_its_published_values(reference, tmp_path):
    values = json.loads((reference / "euroscore" / "expected.json").read_text())["values"]
    expected, sites = {v["name"]: v["value"] for v in values}, pd.read_csv(reference / "euroscore" / "sites.csv")
    ratio = sites.events / sites.expected_events
    oe = pd.DataFrame({"site": sites.site, "metric": "O/E", "estimate": ratio, "se": ratio * sites.log_oe_se})
    both = pd.concat([pd.read_csv(reference / "euroscore" / "summaries.csv"), oe])
    assert pool(table_at(tmp_path, both.to_csv(index=False)), "--out", tmp_path / "out") == 0
    found = read_sites(tmp_path / "out" / "sites.csv").loc["all"]
    for metric, name in (("auroc", "auc"), ("oe_ratio", "oe")):
        published = expected[f"{name}[est,ci_lo,ci_hi,pi_lo,pi_hi]"]
        assert list(found.loc[metric, NUMBERS[:6]]) == pytest.approx([23, *published], abs=1e-5)
    report = (tmp_path / "out" / "report.html").read_text()
    assert "expect the AUROC to lie between 0.679 and 0.868" in report
    assert "Expect 0.43 to 2.86 times as many events there" in report


@pytest.mark.slow
def test_summaries_give_what_one_run_of_all_the_patients_gives(summaries, study, tmp_path):
    assert pool(*summaries, "--out", tmp_path / "out") == 0
    together = pooled_in(write(study, CASES, pool_sites="site"))
    pd.testing.assert_frame_equal(read_sites(tmp_path / "out" / "sites.csv")[NUMBERS], together[NUMBERS])
    assert read_result(tmp_path / "out" / "pooled.json")["sites"] == ["leeds", "york"]
    assert "could not be checked" in (tmp_path / "out" / "results.md").read_text()


@pytest.mark.slow
def test_folders_summaries_and_tables_mix(hospitals, summaries, tmp_path):
    assert (
        pool(hospitals[0], f"York District={summaries[1]}", table_at(tmp_path, TABLE), "--out", tmp_path / "out") == 0
    )
    assert read_result(tmp_path / "out" / "pooled.json")["sites"] == ["leeds", "York District", "A", "B"]
    found = read_sites(tmp_path / "out" / "sites.csv").loc["1"]
    assert (found.n_sites["auroc"], found.n_sites["oe_ratio"]) == (4, 2)
    assert "A, B (this site did not report it)" in found.note["oe_ratio"]


@pytest.mark.slow
def test_results_of_the_released_format_are_pooled(hospitals, refusal, tmp_path):
    stored = CHECKOUT / "tests" / "stored" / "format_1" / "results"
    assert "Choose one of 'v1', 'v2' with --model" in refusal(stored, hospitals[0])
    other = run_at(tmp_path / "leeds", CASES[:80], models={"v2": {"predictions": "m.csv"}})
    assert pool(f"old={stored}", other.results, "--model", "v2", "--out", tmp_path / "out") == 0
    assert read_sites(tmp_path / "out" / "sites.csv").n_sites["1", "auroc"] == 2
    assert "0.808 (0.629 to 0.913)" in (tmp_path / "out" / "results.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"threshold": 0.4}, '`threshold` is {"1": 0.4}'),
        ({"unit": "patient", "aggregate": "max"}, '`unit` is "patient"'),
        ({"task": "regression"}, '`task` is "regression"'),
        ({"positive": "0"}, '`classes` is ["0"]'),
        ({"design": {"headline_metric": "sensitivity"}}, '`headline` is "sensitivity of 1"'),
    ],
)
def test_a_run_with_other_settings_is_refused(hospitals, refusal, tmp_path, settings, words):
    assert words in refusal(hospitals[0], run_at(tmp_path / "york", CASES[80:], **settings).results)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda summary: summary["models"]["m"]["conventions"].update(threshold={"1": 0.4}), "`threshold` is"),
        (lambda summary: summary.update(status="blocked"), "blocked by a failed check"),
        (lambda summary: summary.update(status="error"), "ended with an error"),
        (lambda summary: summary.update(format_version=2), "newer medassay"),
        (lambda summary: summary.pop("kind"), "not a site's summary"),
        (lambda summary: summary["models"]["m"]["sites"][0]["values"][0].update(se=-1), "damaged"),
        (lambda summary: summary["models"]["m"]["sites"][0]["values"][0].update(estimate=81), "impossible"),
        (lambda summary: summary["models"]["m"]["sites"][0].update(name="Leeds"), "is also in"),
    ],
)
def test_a_summary_that_does_not_fit_is_refused(summaries, refusal, change, words):
    edit(summaries[1], change)
    assert words in refusal(*summaries)


def test_the_same_site_is_not_pooled_twice(hospitals, summaries, refusal):
    assert "given twice" in refusal(summaries[0], summaries[1], summaries[0])
    assert "of the same cases" in refusal(f"a={hospitals[0]}", f"b={summaries[0]}")
    assert "of one site" in refusal(summaries[0])


@pytest.mark.slow
def test_shared_cases_are_refused_but_shared_numbering_is_not(hospitals, refusal, tmp_path, capsys):
    assert "30 cases are also in" in refusal(hospitals[0], run_at(tmp_path / "overlapping", CASES[50:130]).results)
    ids = {column: CASES[column][:80].to_numpy() for column in ("case_id", "patient_id")}
    numbered_alike = run_at(tmp_path / "york", CASES[80:].assign(**ids))
    assert pool(hospitals[0], numbered_alike.results, "--out", tmp_path / "out") == 0
    assert "ids occur at more than one of leeds, york" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("file", "words"),
    [("m.csv", "inputs have changed"), ("results/s/site_summary.json", "changed since its run")],
)
def test_stale_results_are_refused(hospitals, refusal, tmp_path, file, words):
    copy = shutil.copytree(hospitals[1].parent, tmp_path / "york")
    (copy / file).write_text((copy / file).read_text() + "\n")
    assert words in refusal(hospitals[0], copy / "results")
    assert words in refusal(hospitals[0], copy / "results" / "s" / "site_summary.json")


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ({"status": "running", "assessments": {}}, "has not finished"),
        ({"status": "error", "assessments": {}}, "ended with an error"),
        ({"status": "blocked", "assessments": {"s": "blocked"}}, "blocked"),
        ({"status": "passed", "assessments": {"renamed": "passed"}}, "not current"),
    ],
)
def test_results_whose_last_run_did_not_pass_are_refused(hospitals, refusal, tmp_path, status, words):
    copy = shutil.copytree(hospitals[1], tmp_path / "york")
    write_json(copy / "status.json", status)
    assert words in refusal(hospitals[0], copy / "s")


def test_nothing_but_an_earlier_pooling_is_written_over(hospitals, summaries, refusal, tmp_path):
    for out in (hospitals[0], hospitals[0] / "s" / "models" / "m", hospitals[1] / "pooled"):
        assert "holds the results of a run" in refusal(*summaries, out=out)
    table = table_at(tmp_path, TABLE, "sites.csv")
    assert "would be replaced" in refusal(table, out=tmp_path)
    assert "this is a file" in refusal(table, out=table)
    assert table.read_text() == TABLE

    out = tmp_path / "again"
    assert pool(table, "--out", out) == 0
    assert pool(table_at(tmp_path, TABLE.replace("auroc", "dice")), "--out", out) == 0
    assert {path.stem for path in out.glob("figures/*")} == {"dice-by-site"}
    (out / "results.md").write_text("My notes")
    assert "was edited" in refusal(table, out=out)
    assert (out / "results.md").read_text() == "My notes" and "dice" in (out / "sites.csv").read_text()


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("C,auroc,81,70,87", "row 4: a value is outside the range"),
        ("C,auroc,0.9,0.6,0.8", "does not run from below the estimate"),
        ("C,auroc,0.8,0.7,", "only one limit"),
        ("a,AUC,0.8,0.7,0.9", "rows 2, 4: the site 'A' has two rows"),
        ("C,aurok,0.8,0.7,0.9", "Did you mean 'auroc'?"),
        (",auroc,0.8,0.7,0.9", "column 'site': a cell is blank"),
        ("C,auroc,high,0.7,0.9", "row 4, column 'estimate'"),
    ],
)
def test_a_faulty_row_is_refused(refusal, tmp_path, row, words):
    assert words in refusal(table_at(tmp_path, f"{TABLE}{row}\n"))


def test_a_table_needs_intervals_or_standard_errors(refusal, tmp_path):
    assert "no column 'ci_low', 'ci_high'" in refusal(table_at(tmp_path, "site,metric,estimate\nA,auroc,0.8\n"))


def test_a_row_that_cannot_be_pooled_is_listed_and_a_spreadsheets_form_changes_nothing(tmp_path):
    text = f"{TABLE}C,auroc,,,\nD,auroc,0.55,,\nE,auroc,1,0.9,1\nF,auroc,0.95,0.85,1\n"
    saved = "Our review;;;;\n" + text.replace(",", ";").replace(".", ",").replace("auroc", "AUC").title()
    for name, content in (("clean", text), ("saved", saved)):
        assert pool(table_at(tmp_path, content), "--out", tmp_path / name) == 0
    assert (tmp_path / "clean" / "sites.csv").read_text() == (tmp_path / "saved" / "sites.csv").read_text()
    row = read_sites(tmp_path / "clean" / "sites.csv").iloc[0]
    assert row.n_sites == 3
    for words in ("C (the table gives no estimate)", "D (the table gives neither", "E (a value of exactly 1"):
        assert words in row.note
    assert "leaves out a worse result at D (0.550)" in (tmp_path / "clean" / "results.md").read_text()


def test_a_tables_rows_go_to_the_classes_that_they_are_of():
    def contribution(name, keys, conventions=None):
        metrics = {metric: metric_called(metric) for _, metric in keys}
        site = Site(name, [SiteValue(*key, estimate=0.8, se=0.1) for key in keys])
        return Contribution(name, Evidence(keys, metrics, [site]), conventions=conventions)

    by_class = [(name, metric) for name in ("a", "b") for metric in ("auroc", "oe_ratio")]
    run = contribution("run", [("macro", "auroc"), *by_class], conventions={})
    with pytest.raises(InputError, match="does not say what its oe_ratio is of"):
        combine([run, contribution("paper", [("all", "oe_ratio")])])
    for stated, pooled_as in ((("all", "auroc"), ("macro", "auroc")), (("B", "oe_ratio"), ("b", "oe_ratio"))):
        evidence, _ = combine([run, contribution("paper", [stated])])
        assert evidence.sites[1].value_of(pooled_as).se == 0.1


def test_a_tables_classes_may_differ_in_case_but_not_in_sign(tmp_path):
    rows = "".join(
        f"{site},dice,{name},0.8,0.02\n" for site, name in zip("ABC", ("HER2+", "her2+", "HER2-"), strict=True)
    )
    table = read_published(str(table_at(tmp_path, f"site,metric,target,estimate,se\n{rows}")))
    assert table.evidence.keys == [("HER2+", "dice"), ("HER2-", "dice")]


def test_the_bins_are_a_convention_where_the_calibration_error_is_the_headline():
    stated = {"task": "multiclass", "ece_bins": 15}
    assert conventions_of(stated, "m", {}, ("all", "ece"))["ece_bins"] == 15
    assert "ece_bins" not in conventions_of(stated, "m", {}, ("macro", "auroc"))
