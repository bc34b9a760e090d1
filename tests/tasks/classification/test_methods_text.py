"""The Methods give a reviewer what is needed to reproduce a classifier's thresholds and predictive values."""

from studies import binary_tables, class_tables

HELD_FIXED = "held fixed in every evaluated set, subgroup and bootstrap resample"


def methods_of(study):
    assert study.assess(with_report=True) == []
    return study.report("results.md").partition("# Methods")[2]


def test_a_tuned_threshold_has_its_rule_and_its_set_and_is_said_to_be_held_fixed(study):
    settings = {"threshold": {"specificity": 0.8}, "prevalence": 0.03, "unit": "patient", "aggregate": "max"}
    text = methods_of(study.write(*binary_tables(), **settings))
    assert "chosen on the validation set as the lowest observed score that gave a specificity of at least 0.8" in text
    assert "at or above the threshold" in text
    assert HELD_FIXED in text
    assert "assumed prevalence of 3%" in text
    assert "the maximum of the scores of their cases" in text
    assert "likelihood ratio" in text
    assert f"threshold was {study.metrics().loc['test', 'all', '1', 'threshold'].estimate:.4g}." in text


def test_a_threshold_of_the_model_itself_is_not_said_to_be_tuned(study):
    text = methods_of(study.write(*binary_tables(), threshold="youden", model={"threshold": 0.3}))
    assert "its own fixed threshold of 0.3" in text
    assert "Youden" not in text
    assert HELD_FIXED not in text


def test_each_class_has_its_own_rule(study):
    text = methods_of(study.write(*class_tables(), task="multiclass", threshold={"a": "youden", "b": 0.2}))
    assert "The threshold for a was chosen on the validation set" in text
    assert "The threshold for b was fixed at 0.2" in text
    assert "The threshold for c was fixed at a probability of 0.5" in text


def test_the_effective_sample_size_is_described_only_where_a_patient_has_several_observations(study):
    cases, predictions = binary_tables()
    cases["patient_id"] = cases.split + (cases.index // 2).astype(str)
    assert "effective sample size" in methods_of(study.write(cases, predictions))
    cases["patient_id"] = cases.case_id
    text = methods_of(study.write(cases, predictions))
    assert "Clopper and Pearson 1934" in text
    assert "effective sample size" not in text
    assert "At an assumed prevalence" not in text
