import json
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medassay.cli import main
from studies import binary_tables, codes, read_result

OVERLAP = {"PATIENT_OVERLAP": "Major"}


def run_gate(folder, text, *flags, name="splits.csv"):
    (folder / name).write_text(text.replace(" / ", "\n"), encoding="utf-8")
    out = folder / "new folder" / "gate.json"
    code = main(["gate", "split", "--splits", str(folder / name), "--out", str(out), "--strict", *flags])
    result = read_result(out) if out.exists() else None
    assert code == (2 if result is None else int(result["summary"]["n_major"] > 0))
    return result


@pytest.fixture
def gate(tmp_path):
    return lambda text, *flags, **options: run_gate(tmp_path, text, *(flags or ("--seed", "0")), **options)


def test_a_clean_split(gate):
    result = gate("patient_id,split / a,Training / a,train / b,DEV / c,holdout / d,Test set / e,excluded")
    assert result["claims"] == []
    assert (result["id_col"], result["split_col"], result["n_rows"], result["n_subjects"]) == (
        "patient_id",
        "split",
        6,
        4,
    )
    assert (result["partitions"], result["seed"]) == ({"train": 1, "val": 1, "test": 2}, 0)
    assert result["summary"]["verdict"] == "OK"
    assert "DUPLICATE_IMAGES" in result["not_checked"]


@pytest.mark.parametrize(("first", "second"), [("007", "7"), ("7.0", "7"), ("P01", "p01")])
def test_look_alike_ids_overlap_with_both_spellings(gate, first, second):
    table = f"patient_id,split / {first},train / {second},test / x,test"
    result = gate(table)
    assert codes(result) == OVERLAP
    assert f"'{first}' in train and '{second}' in test" in result["claims"][0]["detail"]
    assert result["claims"][0]["where"] == "splits.csv row 2 (train) and splits.csv row 3 (test)"
    assert (result["summary"]["n_overlapping_subjects"], result["summary"]["verdict"]) == (1, "MAJOR_CANDIDATE")
    assert codes(gate(table, "--seed", "0", "--ids", "exact")) == {}


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from(["train", "val", "test"])), min_size=1, max_size=20))
def test_the_overlap_count_equals_set_arithmetic(tmp_path_factory, rows):
    text = "patient_id,split\n" + "\n".join(f"{patient},{split}" for patient, split in rows)
    result = run_gate(tmp_path_factory.mktemp("gate"), text, "--seed", "1", "--quiet")
    expected = (pd.DataFrame(rows).groupby(0)[1].nunique() > 1).sum()
    assert result["summary"]["n_overlapping_subjects"] == len(result["overlaps"]) == expected
    assert ("PATIENT_OVERLAP" in codes(result)) == (expected > 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,split / 1.23457E+11,train / b,test", "row 2, column 'patient_id': a spreadsheet"),
        ("patient_id,split / a,train / ,test", "row 3, column 'patient_id': 1 id is blank"),
        ("patient_id,split / NA,train / b,test", "row 2, column 'patient_id': 1 id is blank"),
        ("patient_id,split / a,train / b,", "row 3, column 'split': the split is blank"),
        ("patient_id,split / a,trian / b,test", "'trian' is unknown. Did you mean 'train'?"),
        ("patient_id,split / a,train / patient_id,split / b,test", "row 3: the header is repeated"),
        ("patient_id,split,split / a,train,train", "two columns are named 'split'"),
        ("patient_id,split,split.1 / a,train,test", "could each be the split column"),
        ("patient_id,phase / a,arterial", "no split column"),
        ("patient_id,split", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused_and_leaves_no_old_pass(gate, capsys, text, message):
    assert gate("patient_id,split / a,train / b,test")["summary"]["verdict"] == "OK"
    assert gate(text) is None
    assert message in capsys.readouterr().err


def test_the_right_columns_are_picked(gate):
    result = gate("id,patient_age,phase,patient_id,data_split / 1,50,arterial,a,train / 2,51,venous,a,test")
    assert (result["id_col"], result["split_col"], codes(result)) == ("patient_id", "data_split", OVERLAP)


@pytest.mark.parametrize("column", ["image_id", "study_id", "lesion_id", "id"])
def test_an_id_that_is_no_patients_is_flagged_unless_chosen(gate, column):
    table = f"{column},split / a,train / b,test"
    assert codes(gate(table)) == {"ID_COL_NOT_PATIENT_LEVEL": "Minor"}
    assert "PATIENT_OVERLAP" in gate(table)["not_checked"]
    assert codes(gate(table, "--seed", "0", "--id-col", column)) == {}
    assert gate(table, "--seed", "0", "--id-col", "mistyped") is None


def test_patients_from_case_ids(gate):
    table = "path,split / train/patient7/a.jpg,train / valid/patient007/a.jpg,test"
    assert codes(gate(table, "--seed", "0", "--patient-from-case", r"patient(\d+)")) == OVERLAP
    assert gate(table, "--patient-from-case", "(") is None


def test_case_columns_matter_only_where_they_show_a_leak(gate):
    assert codes(gate("patient_id,case_id,image_id,split / a,1,x,train / b,2,y,test")) == {}
    assert codes(gate("patient_id,study_id,split / a,,train / b,2,test")) == {}
    assert codes(gate("patient_id,scan_id,split / a,1,train / b,1,test")) == {}
    assert gate("patient_id,image_id,split / a,x,train / b,x,test") is None


def test_without_training_rows_overlap_is_not_checked(gate):
    assert "training" in gate("patient_id,split / a,val / b,test")["not_checked"]["PATIENT_OVERLAP"]


def test_one_partition_is_no_check(gate):
    result = gate("patient_id,split / a,test / b,testing")
    assert codes(result) == {"SINGLE_PARTITION": "Minor"}
    assert "PATIENT_OVERLAP" in result["not_checked"]


def test_other_names_for_splits(gate):
    flags = ("--seed", "0", "--split-alias", "A=train", "--split-alias", "B=site b")
    assert gate("patient_id,split / a,A / b,B / c,test_2", *flags)["partitions"] == {
        "train": 1,
        "site_b": 1,
        "test_2": 1,
    }


def test_where_a_seed_is_found(gate, tmp_path):
    def seed(column="x", value="1", *flags):
        result = gate(f"patient_id,split,{column} / a,train,{value} / b,test,{value}", "--quiet", *flags)
        assert ("MISSING_SEED" in codes(result)) == (result["seed"] is None and "--no-require-seed" not in flags)
        return result["seed"]

    assert [seed("seed", "42"), seed("random_state", "0.0"), seed("seed_point_x"), seed("seed", "NA")] == [
        42,
        0,
        None,
        None,
    ]
    assert seed("x", "1", "--no-require-seed") is None
    (tmp_path / "other.txt").write_text("seed: 5\n")
    assert seed("x", "1", "--seed-file", str(tmp_path / "other.txt")) == 5
    for text, expected in (("7\r\n", 7), ("NA", None), ("", None)):
        (tmp_path / "split_seed.txt").write_text(text)
        assert seed() == expected


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("patient_id,fold,split / a,0,train / b,0,val / a,1,val / b,1,train / c,,test", False),
        ("patient_id,fold,split / a,0,train / b,0,val / a,1,val / b,1,train / b,1,val", True),
        ("patient_id,fold,split / a,0,train / b,0,val / a,1,val / b,1,train / a,,test", True),
        ("patient_id,fold_0,fold_1 / a,train,val / b,val,train", False),
        ("patient_id,fold_0,fold_1 / a,train,val / b,val,train / b,val,val", True),
        ("patient_id,fold / a,0 / a,0 / b,1", False),
        ("patient_id,fold / a,0 / a,1 / b,1", True),
        ("patient_id,fold,split / a,0,train / b,1,train / c,-1,test", False),
        ("patient_id,fold,split / a,0,train / b,1,train / a,1,train / c,0,train / d,-1,test", True),
        ("patient_id,split,fold / a,train,0 / a,train,1 / b,train,0 / b,train,1 / c,test,", True),
        ("patient_id,split,fold_0,fold_1 / a,train,train,val / b,train,val,train / c,test,,", False),
        ("patient_id,split,fold_0,fold_1 / a,train,train,val / a,train,val,train / c,test,,", True),
        ("patient_id,split,fold_0,fold_1 / a,train,train,val / c,test,train,train", True),
        # The fold only subdivides, so it must not hide a patient who is in train and test.
        ("patient_id,fold,split / a,0,train / b,1,train / c,0,test / a,1,test", True),
    ],
)
def test_folds_are_audited_one_by_one(gate, text, leaks):
    assert codes(gate(text)) == (OVERLAP if leaks else {})


def test_without_strict_a_failure_exits_0_and_an_input_is_never_the_output(tmp_path, capsys):
    table = tmp_path / "s.csv"
    table.write_text("patient_id,split\na,train\na,test\n")
    assert main(["gate", "split", "--splits", str(table)]) == 0
    assert "PATIENT_OVERLAP" in capsys.readouterr().out
    assert main(["gate", "split", "--splits", str(table), "--out", str(table)]) == 2
    assert table.read_text().startswith("patient_id")


@pytest.mark.parametrize(
    ("form", "odd_id", "flags"), [("p{}", "p1234567", []), ("{}.5", "77.0", ["--ids", "exact"]), ("{}.5", "77.0", [])]
)
def test_an_odd_id_stands_out_among_ids_that_are_numbered_alike(tmp_path, form, odd_id, flags):
    rows = [f"{form.format(number)},{'train' if number % 2 else 'test'}" for number in range(1, 31)]
    table = tmp_path / "splits.csv"
    table.write_text("\n".join(["patient_id,split", *rows, f"{odd_id},test"]))
    main(["gate", "split", "--splits", str(table), "--seed", "1", "--out", str(tmp_path / "gate.json"), *flags])
    assert codes(read_result(tmp_path / "gate.json")) == {"UNUSUAL_ID": "Minor"}


def test_the_gates_import_no_slow_library(tmp_path):
    (tmp_path / "s.csv").write_text("patient_id,split\na,train\nb,test\n")
    (tmp_path / "m.json").write_text('{"task": "generative", "metrics": ["psnr"]}')
    package = sys.modules["medassay"].__path__[0]
    script = (
        f"import sys; sys.path.insert(0, {package!r} + '/..'); from medassay.cli import main; "
        "sys.modules.update(dict.fromkeys(['sklearn', 'scipy', 'numba', 'matplotlib', 'snakemake'])); sys.exit(main())"
    )
    for flags in ("split --splits s.csv", "metrics --manifest m.json", "metrics --report s.csv --task detection"):
        done = subprocess.run([sys.executable, "-c", script, "gate", *flags.split()], cwd=tmp_path, capture_output=True)
        assert (done.returncode, b"MAJOR_CANDIDATE" in done.stdout) == (0, True), done.stderr


def test_the_real_leak_in_dermamnist(reference, tmp_path):
    expected = json.loads((reference / "dermamnist" / "expected.json").read_text())["leakage"]
    result = run_gate(
        tmp_path, (reference / "dermamnist" / "split.csv").read_text(), "--id-col", "lesion_id", "--quiet"
    )
    assert result["summary"]["n_overlapping_subjects"] == expected["computed"]["lesions_in_2plus_splits"]
    n_shared = expected["train-test"]["published"]["lesions"]
    assert f"the test set and the training set share {n_shared}" in result["claims"][0]["detail"]


class TestInThePipeline:
    @pytest.fixture(autouse=True)
    def tables(self):
        self.cases, self.predictions = binary_tables()
        self.test, self.train = (self.cases[self.cases.split == split] for split in ("test", "train"))
        self.unsplit = self.cases.drop(columns="split")

    def test_every_form_of_splits_gives_one_result(self, study):
        expected = study.write(self.cases, self.predictions).metrics_bytes()

        def lists(column):
            groups = self.cases.groupby("split")[column]
            return {split: study.save(f"{column}_{split}.txt", "\n".join(ids.unique())) for split, ids in groups}

        by_patient = self.cases[["patient_id", "split"]].drop_duplicates()
        forms = [
            (self.unsplit, study.save("by_case.csv", self.cases[["case_id", "split"]])),
            (self.unsplit, study.save("by_patient.csv", by_patient)),
            (self.unsplit, study.save("by_id.csv", by_patient.rename(columns={"patient_id": "id"}))),
            (self.unsplit, lists("case_id")),
            (self.unsplit, lists("patient_id")),
            (self.unsplit.drop(columns="patient_id"), study.save("whole.csv", self.cases)),
            (self.test, "whole.csv"),
            (self.test, "by_patient.csv"),
        ]
        for cases, splits in forms:
            assert study.write(cases, self.predictions.loc[self.test.index], splits=splits).metrics_bytes() == expected
            assert study.split_gate()["n_subjects"] == self.cases.patient_id.nunique()

    def test_a_training_case_that_only_the_splits_list_is_audited(self, study):
        splits = self.cases.copy()
        splits.loc[self.train.index[0], "patient_id"] = self.test.patient_id.iloc[0]
        assert codes(study.write(self.test, self.predictions, splits=study.save("s.csv", splits)).audit()) == OVERLAP
        study.save("s.csv", splits[["case_id", "split"]])
        assert "leakage cannot be checked" in study.refusal()

    def test_no_case_falls_between_the_cases_and_the_splits(self, study):
        study.write(self.unsplit, self.predictions, splits=study.save("s.csv", self.cases[1:]))
        assert "1 case is in no split" in study.refusal()
        study.save("s.csv", self.cases)
        assert "cannot be found" in study.write(self.unsplit.drop(self.test.index[0]), splits="s.csv").refusal()
        assert "disagree" in study.write(self.cases.assign(split="test"), splits="s.csv").refusal()
        assert "a different patient id" in study.write(self.unsplit.assign(patient_id="x"), splits="s.csv").refusal()

    def test_a_case_in_two_splits_is_a_leak(self, study):
        cases = pd.concat([self.cases, self.test[:1].assign(split="train")])
        assert codes(study.write(cases, self.predictions).audit()) == OVERLAP

    def test_patients_from_case_ids(self, study):
        cases = pd.DataFrame({"case_id": ["007_a", "7_b", "8_a"], "split": ["train", "test", "test"], "label": 1})
        assert codes(study.write(cases, patient_from_case=r"^(\d+)_").audit()) == OVERLAP
        assert "finds no patient in 2" in study.write(patient_from_case=r"^(\d\d+)_").refusal()

    def test_sites_that_number_their_own_patients(self, study):
        numbers = self.cases.groupby("site").patient_id.rank("dense").astype(int)
        study.write(self.cases.assign(patient_id=numbers), self.predictions)
        assert "patient_scope: site" in study.audit()["claims"][0]["detail"]
        metrics = study.write(patient_scope="site").measure()
        assert metrics.loc["test", "all", "1", "auroc"].n_patients == self.test.patient_id.nunique()

    @pytest.mark.parametrize("header", ["", "patient_id\n", "case_id\n", "cases"])
    def test_a_models_own_training_list(self, study, header):
        column = "case_id" if header.startswith("case") else "patient_id"
        listed = header.replace("cases", "") + "\n".join(self.train[column].unique())
        study.write(self.cases, self.predictions, model={"trained_on": study.save("seen.txt", listed)})
        assert codes(study.audit()) == {}
        study.save("seen.txt", f"{listed}\n{self.test[column].iloc[0].upper()}")
        assert codes(study.audit()) == OVERLAP
        assert study.metrics().empty

    def test_nnunet_folds_give_out_of_fold_results(self, study):
        halves = [list(part.case_id) for _, part in self.test.groupby(self.test.site == "north")]
        folds = [{"train": halves[0], "val": halves[1]}, {"train": halves[1], "val": halves[0]}]
        expected = study.write(self.cases, self.predictions).measure().loc["test"]
        splits = study.save("splits_final.json", json.dumps(folds))
        study.write(
            self.unsplit.loc[self.test.index], self.predictions.loc[self.test.index], splits=splits, evaluate_on="val"
        )
        pd.testing.assert_frame_equal(study.measure().loc["val"], expected)
        folds[1]["train"] = [*halves[1], halves[0][0]]
        study.save("splits_final.json", json.dumps(folds))
        assert "in fold_1" in study.audit()["claims"][0]["detail"]

    def test_a_missing_seed_blocks_until_it_is_explained_or_waived(self, study):
        assert codes(study.write(self.cases, self.predictions, split_seed=None).audit()) == {"MISSING_SEED": "Major"}
        assert study.metrics().empty
        assert codes(study.write(split_seed=None, split_source="temporal").audit()) == {}
        study.write(split_seed=None, waivers={"MISSING_SEED": "Lost in a move."}).assess(with_report=True)
        assert study.split_gate()["summary"] == {**study.split_gate()["summary"], "n_major": 0, "n_waived": 1}
        assert study.report().index("Lost in a move.") < study.report().index("<h2>Headline")

    def test_without_patients_the_report_says_case_level(self, study):
        cases = self.test.drop(columns=["patient_id", "split"])
        study.write(cases, self.predictions.loc[self.test.index], split_source="external").assess(with_report=True)
        assert codes(study.split_gate()) == {"SINGLE_PARTITION": "Minor", "ID_COL_NOT_PATIENT_LEVEL": "Minor"}
        assert "95% case-level" in study.report()
        assert "patient-level" not in study.report()
        assert "Patient overlap could not be checked" in study.report()

    def test_a_threshold_tuned_on_test_fails(self, study):
        path = study.results / "s" / "qc" / "validation_design.json"
        study.write(self.cases, self.predictions, threshold="youden", tune_on="test").measure()
        assert codes(read_result(path))["TUNED_ON_TEST"] == "Major"
        metrics = study.write(threshold="youden", evaluate_on=["validation", "test"]).measure()
        assert "Major" not in codes(read_result(path)).values()
        assert "optimistic" in metrics.loc["val", "all", "1", "sensitivity"].note
        study.write(
            cases=self.cases.assign(split=self.cases.split.replace("val", "external")),
            threshold="youden",
            evaluate_on=["test", "external"],
            tune_on="external",
        ).measure()
        assert codes(read_result(path))["TUNED_ON_TEST"] == "Major"

    @pytest.mark.parametrize("form", ["{}.png", "{} 1", "scans/{}"])
    def test_a_training_list_in_another_form_is_refused(self, study, form):
        listed = study.save("seen.txt", "\n".join(map(form.format, self.test.case_id)))
        study.write(self.cases, self.predictions, model={"trained_on": listed}).assess()
        assert study.metrics().empty
        assert "only in part" in study.refusal()

    def test_a_training_list_that_could_match_nobody_checks_nothing(self, study):
        def gaps(prefix):
            listed = study.save("seen.json", json.dumps([f"{prefix}{n}" for n in range(900, 920)]))
            study.write(self.test, self.predictions.loc[self.test.index], model={"trained_on": listed})
            return study.audit()["not_checked"]

        assert "PATIENT_OVERLAP" not in gaps("PAT")
        assert "different formats" in gaps("scan_")["PATIENT_OVERLAP"]

    def test_two_spellings_of_patients_or_sites_are_refused(self, study):
        cases = self.cases.assign(case_id=self.cases.patient_id + "_" + self.cases.case_id)
        assert "differ from those in this column" in study.write(cases, patient_from_case=r"PAT(\d+)_").refusal()
        listed = study.save("seen.csv", self.test.assign(site=self.test.site + " hospital")[["patient_id", "site"]])
        assert (
            "looks like"
            in study.write(self.cases, self.predictions, patient_scope="site", model={"trained_on": listed}).refusal()
        )

    def test_one_list_of_cases_beside_one_of_patients(self, study):
        splits = {
            "train": study.save("train.txt", self.test.case_id.iloc[0]),
            "test": study.save("test.txt", "\n".join(self.test.patient_id.unique())),
        }
        assert codes(study.write(self.unsplit.loc[self.test.index], splits=splits).audit()) == OVERLAP

    @pytest.mark.parametrize("settings", [{"evaluate_on": "val"}, {"split_aliases": {"fold_0": "test", 1: "test"}}])
    def test_one_fold_a_row_is_pooled_and_still_audited(self, study, settings):
        expected = study.write(self.cases, self.predictions).measure().estimate.to_numpy()
        cases, predictions = self.unsplit.loc[self.test.index], self.predictions.loc[self.test.index]
        study.write(cases.assign(fold=(cases.site == "north").astype(int)), predictions, **settings)
        assert study.measure().estimate.to_numpy() == pytest.approx(expected, nan_ok=True)
        assert codes(study.split_gate()) == {}
        assert codes(study.write(cases.assign(fold=cases.index % 2), **settings).audit()) == OVERLAP

    def test_out_of_fold_predictions_may_tune_for_a_fixed_test_set(self, study):
        expected = study.write(self.cases, self.predictions, threshold="youden").measure().estimate
        cases = self.cases[self.cases.split != "train"].replace({"split": {"val": "train"}})
        cases["fold"] = (cases.site == "north").astype(int).where(cases.split == "train")
        assert study.write(cases, threshold="youden").measure().estimate.equals(expected)


def test_a_file_of_only_the_teams_own_test_cases_is_not_called_external(study):
    cases, predictions = binary_tables()
    only_test = cases[cases.split == "test"].drop(columns="split")
    predictions = predictions[predictions.case_id.isin(only_test.case_id)]
    study.write(only_test, predictions, split_seed=None, split_source="internal")
    assert study.assess(with_report=True) == []
    assert set(study.metrics().index.unique("cohort")) == {"test"}
    assert "Patient overlap could not be checked" in study.report("results.md")
    assert "declared to be internal" in study.report("results.md")
    assert "MISSING_SEED" in codes(study.write(cases, split_seed=None, split_source="internal").audit())
