"""What the report calls a class whose label, such as `1`, says nothing."""

import json

import pytest

from medassay.cohort.cohort import read_cohort
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.tasks import load_task
from studies import binary_tables, class_tables

UNNAMED = {"1": "the positive class", "0": "the negative class"}


def names_in(study):
    settings = load_config(study.config).assessments[0].settings
    cohort, _ = read_cohort(settings, load_task(settings))
    return cohort.target_names


@pytest.mark.parametrize(
    ("column", "labels", "settings", "expected"),
    [
        ("pleural_effusion", (0, 1), {}, {"1": "pleural effusion", "0": "no pleural effusion"}),
        ("has_effusion", (False, True), {}, {"1": "effusion", "0": "no effusion"}),
        ("is_malignant", ("no", "yes"), {"positive": "yes"}, {"yes": "malignant", "no": "not malignant"}),
        ("PE", ("negative", "positive"), {"positive": "positive"}, {"positive": "PE", "negative": "no PE"}),
        ("no_finding", (0, 1), {}, {"1": "no finding", "0": "the negative class"}),
        ("label", (0, 1), {"finding": "fracture"}, {"1": "fracture", "0": "no fracture"}),
        ("fx", (0, 1), {"finding": "fracture"}, {"1": "fracture", "0": "no fracture"}),
        ("label", ("benign", "mal"), {"positive": "mal", "finding": "cancer"}, {"mal": "cancer"}),
        ("label", ("benign", "malignant"), {"positive": "malignant"}, {}),
        *((column, (0, 1), {}, UNNAMED) for column in ("label", "y_true", "TrueLabel", "label2", "tumour_grade")),
        # In these three, the positive class need not be the finding that the column is named for.
        ("effusion", (0, 1), {"positive": 0}, {"0": "the positive class", "1": "the negative class"}),
        ("effusion", (0, 1), {"class_aliases": {0: 1, 1: 0}}, UNNAMED),
        ("effusion", (1, 2), {"positive": 1}, {"1": "class 1", "2": "class 2"}),
    ],
)
def test_a_binary_class_is_named_by_the_config_or_the_label_column(study, column, labels, settings, expected):
    cases, predictions = binary_tables()
    cases = cases.assign(label=cases.label.map(dict(enumerate(labels)))).rename(columns={"label": column})
    assert names_in(study.write(cases, predictions, columns={"label": column}, **settings)) == expected


@pytest.mark.parametrize(("task", "noun"), [("ordinal", "grade"), ("multiclass", "class")])
def test_a_numbered_class_is_named_as_one(study, task, noun):
    study.write(*class_tables(("0", "1", "2")), task=task)
    or_higher = {f">={label}": f"grade {label} or higher" for label in "12" if noun == "grade"}
    assert names_in(study) == {label: f"{noun} {label}" for label in "012"} | or_higher


def test_finding_changes_the_report_and_neither_the_results_nor_the_ledger(study):
    assert study.write(*binary_tables()).assess(with_report=True) == []
    (ledger,) = study.results.rglob("ledger.jsonl")
    metrics, entries = study.metrics_bytes(), ledger.read_text()
    assert json.loads(entries)["headline"]["target"] == "1"

    assert study.write(finding="pleural effusion").assess(with_report=True) == []
    assert "pleural effusion" in study.report()
    assert (study.metrics_bytes(), ledger.read_text()) == (metrics, entries)


def test_finding_is_refused_where_there_are_several_classes(study):
    study.write(*class_tables(), task="multiclass", finding="effusion")
    with pytest.raises(InputError, match=r"assessments\.s\.finding"):
        load_config(study.config)
