"""Public reader studies, from a config to the published numbers."""

import json
import shutil

import pytest
import yaml

import medassay
from reader_studies import analysed, findings, published, result
from studies import medassay as command


def configured(study, **settings):
    content = {"bootstrap": {"resamples": 20}, "assessments": {"s": {"split_source": "external", **settings}}}
    study.config.write_text(yaml.safe_dump(json.loads(json.dumps(content, default=str))))
    return study


def as_written(folder, study):
    """The folder's own config, analysed in this process."""
    shutil.copytree(folder, study.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    study.folder.chmod(0o755)
    (settings,) = yaml.safe_load(study.config.read_text())["assessments"].values()
    assert configured(study, **settings).assess() == []
    return result(study, "performance"), result(study, "comparison").set_index("random")


@pytest.mark.slow
def test_the_command_runs_a_reference_config_as_written(reference, study):
    done = command("run", reference / "cad-vs-readers" / "config.yaml", "--output-dir", study.results)
    assert done.returncode == 0, done.stderr
    assert command("verify", study.results).returncode == 0
    assert medassay.read_results(study.results).status == "passed"
    assert "NOT_SHOWN_AS_GOOD" in (study.results / "status.json").read_text()


def test_van_dyke_gives_the_published_analysis(reference, study):
    expected = published(reference / "vandyke")
    performance, comparison = as_written(reference / "vandyke", study)
    for arm, aurocs in zip("12", expected["auc_by_modality_and_reader"], strict=True):
        rows = performance[performance.arm == arm]
        mean, _, low, high = expected[f"random_both.modality{arm}[auc,se,lo,hi]"]
        assert list(rows.reader) == ["r1", "r2", "r3", "r4", "r5", "mean"]
        assert list(rows.estimate) == pytest.approx([*aurocs, mean], abs=1e-8)
        assert list(rows.iloc[-1][["ci_low", "ci_high"]]) == pytest.approx([low, high], abs=1e-6)

    difference, _, low, high = expected["random_both.diff[est,se,lo,hi]"]
    both = comparison.loc["both"]
    assert (both.baseline, both.candidate, both.verdict) == ("1", "2", "inconclusive")
    assert [both.difference, both.ci_low, both.ci_high] == pytest.approx([-difference, -high, -low], abs=1e-5)
    assert both.df == pytest.approx(expected["random_both[F,ddf]"][1], abs=0.005)
    p_values = [expected["random_both.p"], *(expected[f"fixed_{of}.diff[se,p]"][1] for of in ("readers", "cases"))]
    assert list(comparison.p_value[["both", "cases", "readers"]]) == pytest.approx(p_values, abs=5e-5)
    assert list(comparison.is_primary) == [1, 0, 0]


def test_cad_against_nine_radiologists_gives_the_published_analysis(reference, study):
    expected = published(reference / "cad-vs-readers")
    performance, comparison = as_written(reference / "cad-vs-readers", study)
    assert list(performance.estimate) == pytest.approx([*expected["auc_readers"], expected["auc_readers_mean"]])

    both, fixed_cases = comparison.loc["both"], comparison.loc["readers"]
    difference, low, high = expected["random_both.diff[est,lo,hi]"]
    assert (both.baseline, both.candidate, both.margin) == ("readers", "cad", 0.05)
    assert [both.difference, both.ci_low, both.ci_high] == pytest.approx([-difference, -high, -low], abs=1e-7)
    assert [both.df, both.p_value] == pytest.approx(expected["random_both[t,df,p]"][1:], abs=1e-5)
    assert both.candidate_estimate == pytest.approx(expected["auc_cad"])
    low, high, p_value = expected["fixed_cases[lo,hi,p]"]
    assert [fixed_cases.ci_low, fixed_cases.ci_high, fixed_cases.p_value] == pytest.approx([-high, -low, p_value])
    # No difference was found, and yet the model was not shown to be as good.
    assert both.verdict == "inconclusive"
    assert findings(study) == {"NOT_SHOWN_AS_GOOD": "Minor"}


def test_the_mitoses_of_four_slides_get_a_warning_and_no_verdict(reference, study):
    folder, expected = reference / "mitoses", published(reference / "mitoses")
    configured(study, task="binary", readers={"ratings": folder / "ratings.csv", "baseline": "microscope"})
    performance, comparison = analysed(study)
    for scanner in "ABCD":
        arms = ("microscope", f"scanner.{scanner}")
        for arm, aurocs in zip(arms, expected[f"microscope_vs_{scanner}.auc_by_reader"], strict=True):
            assert list(performance.loc[arm, :, "1", "auroc"].estimate.drop("mean")) == pytest.approx(aurocs)
    # Where the covariances count as zero, the published test does not depend on how they were estimated.
    row = comparison.loc["scanner.A", "1", "auroc", "readers"]
    assert [row.df, row.p_value] == pytest.approx(expected["microscope_vs_A.clustered[se_diff,F,ddf,p]"][2:])
    assert set(comparison.xs("both", level="random").verdict) == {"not_assessed"}
    assert findings(study)["FEW_PATIENTS_READ"] == "Minor"
    assert "come from only 4 patients" in (study.results / "s" / "qc" / "reader_study.json").read_text()


def test_viper_is_analysed_as_a_split_plot(reference, study):
    folder, expected = reference / "viper", published(reference / "viper")
    readers = {"ratings": folder / "ratings.csv", "baseline": "SFM", "call_column": "recall"}
    performance, comparison = analysed(configured(study, task="binary", readers=readers))
    for metric, name in (("auroc", "auc"), ("sensitivity", "sensitivity"), ("specificity", "specificity")):
        means = [performance.estimate[arm, "mean", "1", metric] for arm in ("FFDM", "SFM")]
        assert means == pytest.approx(expected[f"reader_plain_mean_{name}[FFDM,SFM]"], abs=1e-6)
    # The published variance is a U-statistic's, which differs a little from a jackknife's.
    row = comparison.loc["FFDM", "1", "auroc", "both"]
    error = expected["auc_variance[FFDM,SFM,diff]"][2] ** 0.5
    assert (row.ci_high - row.ci_low) / 2 == pytest.approx(2 * error, rel=0.05)
    assert findings(study) == {"NOT_FULLY_CROSSED": "Minor"}


def test_ralos_readers_are_not_scored_against_their_own_mean(reference, study):
    folder = reference / "ralo"
    readers = {"ratings": folder / "ratings.csv.gz"}
    performance, _ = analysed(configured(study, task="regression", cases=folder / "cases.csv", readers=readers))
    assert performance.empty
    assert findings(study)["READER_MADE_REFERENCE"] == "Minor"
