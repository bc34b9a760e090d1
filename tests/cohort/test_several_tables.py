"""Several cohorts in several tables."""

import pandas as pd
import pytest
from test_folds import leaks, read

from medassay.config.load import load_config
from studies import binary_tables

BY_SPLIT = {"train": "train.csv", "val": "val.csv", "test": "test.csv"}


def save_apart(study, *, with_split):
    cases, predictions = binary_tables(40)
    for split, rows in cases.groupby("split"):
        study.save(f"{split}.csv", rows if with_split else rows.drop(columns="split"))
    study.save("m.csv", predictions)
    return cases


def write(study, tables, **settings):
    return study.write(others={"s": {"cases": tables, **settings}})


def test_a_table_for_each_split_gives_the_results_of_one_table(study):
    cases = save_apart(study, with_split=False)
    in_one = study.write(cases, subgroups=["site"]).metrics_bytes()
    renamed = pd.read_csv(study.folder / "test.csv").rename(columns={"case_id": "Image ID", "patient_id": "subject"})
    study.save("test.csv", renamed.iloc[:, ::-1].to_csv(sep=";", index=False))
    assert write(study, BY_SPLIT, subgroups=["site"]).metrics_bytes() == in_one


def test_a_list_of_tables_takes_each_row_s_own_split_and_is_among_the_inputs(study):
    cases = save_apart(study, with_split=True)
    in_one, _ = read(study.write(cases))
    apart, _ = read(write(study, list(BY_SPLIT.values())))
    assert (apart.case_ids, apart.partitions, apart.reference) == (in_one.case_ids, in_one.partitions, in_one.reference)
    (entry,) = load_config(study.config).assessments
    assert entry.settings.table_paths() == [str(study.folder / name) for name in BY_SPLIT.values()]


def test_a_patient_in_two_tables_is_a_leak_at_each_file_s_own_row(study):
    save_apart(study, with_split=False)
    test = pd.read_csv(study.folder / "test.csv")
    test.loc[2, "patient_id"] = "PAT000"
    study.save("test.csv", test)
    assert leaks(write(study, BY_SPLIT))
    assert read(study)[1].claims[0].where == "train.csv row 2 (train) and test.csv row 4 (test)"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda test: test.assign(label=test.label.mask(test.index == 1)), r"test\.csv.*row 3"),
        (lambda test: test.drop(columns="patient_id"), r"test\.csv.*patient"),
        (lambda test: test.assign(split="train"), "puts this table in the split 'test', but its rows say train"),
    ],
)
def test_a_fault_names_its_own_table(study, change, words):
    save_apart(study, with_split=False)
    study.save("test.csv", change(pd.read_csv(study.folder / "test.csv")))
    with pytest.raises(Exception, match=words):
        read(write(study, BY_SPLIT))
