import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.formats.sheets import with_sheet
from medassay.resources import DEMO_CONFIG, TOUR_CONFIG, config_templates
from studies import CHECKOUT

START = "assessments:\n  s:\n    task: multilabel\n    cases: c.csv\n    models: {m: {predictions: m.csv}}\n"


@pytest.fixture
def load(tmp_path):
    def load(*lines, start=START, encoding="utf-8", **options):
        (tmp_path / "config.yaml").write_text(start + "".join(f"    {line}\n" for line in lines), encoding=encoding)
        return load_config(tmp_path / "config.yaml", **options)

    return load


def test_yaml_does_not_reinterpret_names(load):
    config = load(
        "classes: [no, 010, 1.10, 2024-01-01, on]", "threshold: 1e-3", "prevalence: {no: 3%}", "show_ids: Yes"
    )
    options = config.assessments[0].settings.options
    assert options == {
        "classes": ["no", "010", "1.10", "2024-01-01", "on"],
        "threshold": 0.001,
        "prevalence": {"no": 0.03},
    }
    assert config.assessments[0].show_ids is True


def test_paths_start_at_the_configs_folder(load, tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    config = load(r"splits: {train: 'lists\train.txt'}", start="output_dir: ../out\n" + START, encoding="utf-16")
    settings = config.assessments[0].settings
    assert (settings.cases, settings.splits) == (str(tmp_path / "c.csv"), {"train": str(tmp_path / "lists/train.txt")})
    assert config.output_dir == tmp_path.parent / "out"


def test_anchors_share_settings(load):
    config = load(start=START.replace("s:\n    t", "s: &s\n    t") + "  t:\n    <<: *s\n    task: binary\n")
    assert [entry.settings.task for entry in config.assessments] == ["multilabel", "binary"]


def test_snakemakes_config_option_overrides_the_file(load):
    config = load(start="bootstrap: {seed: 3}\n" + START, overrides={"bootstrap": {"resamples": "50"}})
    assert (config.bootstrap.seed, config.bootstrap.resamples) == (3, 50)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("treshold: 0.5", "line 6, assessments.s.treshold: the key is unknown. Did you mean 'threshold'?"),
        ("cases: d.csv", "line 6, assessments.s.cases: the key is also on line 4"),
        ("ids: lenent", "Did you mean 'lenient'?"),
        ("threshold: best", "`youden`"),
        ("threshold: {sensitivity: 90}", "90 is out of range"),
        ("threshold: {sensitivity: 0.9, specificity: 0.9}", "one goal"),
        ("prevalence: 3", "above 0 and below 1"),
        ("split_seed: NA", "'NA' is not a whole number"),
        ("split_seed:", "there is no value"),
        ("classes: a, b", "is not a list"),
        ("unit: patient", "aggregate: max"),
        ("aggregate: max", "unit: patient"),
        ("positive: a", "no use for this"),
        ("patient_from_case: '\\d+'", "no group"),
        ("patient_from_case: '(\\d+'", "not a regular expression"),
        ('patient_from_case: "(\\d+)"', "single quotes"),
        ("subgroups: {age: {bins: [60, 40]}}", "not in increasing order"),
        ("waivers: {PATIENT_OVERLAP: we know}", "cannot be waived"),
        ("waivers: {MISING_SEED: lost}", "Did you mean 'MISSING_SEED'?"),
        ("waivers: {MISSING_SEED: yes}", "needs a reason"),
        ("\tids: exact", "not with tabs"),
        ("columns: &loop {case: *loop}", "without end"),
    ],
)
def test_a_bad_setting_is_named(load, line, message):
    with pytest.raises(InputError) as caught:
        load(line)
    assert "config.yaml" in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "a{b}", "index.html", "-n"])
def test_a_name_cannot_leave_the_results_folder(load, name):
    with pytest.raises(InputError, match="this name"):
        load(start=START.replace("  s:", f"  '{name}':"))


def test_all_problems_come_at_once(load):
    with pytest.raises(InputError) as caught:
        load("treshold: 1", "ids: loose", "unit: image")
    assert len(caught.value.problems) == 3


@pytest.mark.parametrize("path", sorted((CHECKOUT / "schemas").glob("*.json")), ids=lambda path: path.name)
def test_schemas_are_valid_and_describe_every_field(path):
    def undescribed(node):
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            yield from undescribed(child)
        if isinstance(node, dict):
            yield from (name for name, field in node.get("properties", {}).items() if "description" not in field)

    schema = json.loads(path.read_text())
    Draft202012Validator.check_schema(schema)
    assert list(undescribed(schema)) == []


def test_no_break_spaces_from_a_web_page_are_spaces(load):
    assert load(start=START.replace(" ", "\xa0")) == load()


def test_a_wrong_value_does_not_hide_a_conflict_between_other_keys(load):
    start = "bootstrap: {seed: x}\n" + START.replace("{predictions: m.csv}", "{predictions: m.csv, scores: logits}")
    with pytest.raises(InputError) as caught:
        load("ids: loose", "unit: patient", "prevalence: 3", "waivers: {PATIENT_OVERLAP: we know}", start=start)
    found = {problem.where.rpartition(".")[2]: problem.code for problem in caught.value.problems}
    assert found == {
        "seed": "INVALID_SETTING",
        "ids": "INVALID_SETTING",
        "scores": "INVALID_SETTING",
        "prevalence": "OUT_OF_RANGE",
        "unit": "MISSING_KEY",
        "PATIENT_OVERLAP": "INVALID_SETTING",
    }


@pytest.mark.parametrize("lines", [("unit: patient", "aggregate: maximum"), ("unit: [patient]", "aggregate: max")])
def test_one_mistake_is_reported_once(load, lines):
    with pytest.raises(InputError) as caught:
        load(*lines)
    assert len(caught.value.problems) == 1


def test_a_sheet_may_be_named_wherever_a_table_is(load, tmp_path):
    start = START.replace("c.csv", "{file: a.xlsx, sheet: Cases}").replace(
        "m.csv", "{test: {file: a.xlsx, sheet: 2024}}"
    )
    entry = load("splits: {file: a.xlsx}", start=start).assessments[0]
    workbook = str(tmp_path / "a.xlsx")
    assert (entry.settings.cases, entry.settings.splits) == (with_sheet(workbook, "Cases"), workbook)
    assert entry.models[0].predictions == {"test": with_sheet(workbook, "2024")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("splits: {file: a.xlsx, shet: Test}", "splits.shet: the key is unknown. Did you mean 'sheet'?"),
        ("encoding: klingon", "'klingon' is not a text encoding"),
        ("encoding: base64", "'base64' is not a text encoding"),
        ("columns: {patent: id}", "Did you mean 'patient'?"),
        ("threshold: {a: {sensitivity: 0.9}, b: best}", "threshold.b: 'best' is not allowed"),
        ("subgroups: {age: {bin: [40]}}", "Did you mean 'bins'?"),
        ("classes: []", "this is empty"),
        ("classes: [a, {b: c}]", "classes.1: this is not text"),
        ("release: {margin: 0.1}", "release: the key 'baseline' is missing"),
        ("release: {baseline: m, criteria: [{metric: auroc}]}", "criteria.0: the key 'margin' is missing"),
        ("design: {tier: }", "design.tier: there is no value"),
        ("design: {tier: extrnal}", "Did you mean 'external'?"),
        ("uncertainty: {conformal: {coverage: 95}}", "95 is out of range"),
        ("show_ids: perhaps", "'perhaps' is not true or false"),
        ("export: {}", "it is for a MedMNIST data set"),
        ("releases: {predictions: 'r/{model}.csv', masks: m}", "releases.masks: a multilabel task has no use for this"),
    ],
)
def test_a_mistake_within_a_block_is_named_alone(load, line, message):
    with pytest.raises(InputError) as caught:
        load(line)
    assert message in str(caught.value)
    assert len(caught.value.problems) == 1


@pytest.mark.parametrize("path", [*config_templates().values(), DEMO_CONFIG, TOUR_CONFIG], ids=lambda path: path.stem)
def test_the_published_schema_agrees_with_the_loader(path):
    validator = Draft202012Validator(json.loads((CHECKOUT / "schemas" / "config.schema.json").read_text()))
    content = json.loads(json.dumps(yaml.safe_load(path.read_text())))
    assert load_config(path).assessments
    assert [error.message for error in validator.iter_errors(content)] == []
    next(iter(content["assessments"].values()))["treshold"] = 0.5
    assert not validator.is_valid(content)
