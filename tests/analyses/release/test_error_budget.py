"""An error budget holds over all the candidates that a test set judges, in one run or in many."""

import json

import jsonschema
import numpy as np
import pytest
from scipy import special

import release_errors
from medassay.analyses.release.budget import Account
from medassay.analyses.release.options import Release
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.pipeline import ledger
from studies import CHECKOUT, binary_tables, read_result

BUDGET = {"error_budget": 0.04, "planned_candidates": 2}


def write(study, seeds, resamples=500, others=None, **release):
    """Each candidate is the baseline with a little noise, drawn from its seed."""
    cases, old = binary_tables(120)
    models = {"old": {"predictions": study.save("old.csv", old), "scores": "score"}}
    for name, seed in seeds.items():
        noise = np.random.default_rng(seed).normal(0, 0.3, len(old))
        new = old.assign(score=special.expit(special.logit(old.score) + noise))
        models[name] = {"predictions": study.save(f"{name}.csv", new), "scores": "score"}
    release = {"baseline": "old", "metric": "auroc", "margin": 0.3, **release}
    return study.write(cases, models=models, release=release, resamples=resamples, **(others or {}))


def judged(study, *arguments, **release):
    assert write(study, *arguments, **release).assess(with_report=True) == []
    return read_result(study.results / "s" / "release.json")


def rates(found):
    return {name: entry["error_budget"]["error_rate"] for name, entry in found["candidates"].items()}


def account(spent, n_unknown=0):
    release = Release(baseline="old", margin=0.1, error_budget=0.05)
    return Account(release, 0.95, spent, lambda _, candidate: candidate, n_unknown)


def test_the_planned_candidates_get_a_share_each_and_later_ones_nothing():
    own, given = account({}), []
    for name in [*"abcdefghijkl", "a"]:
        given.append(own.offer("old", name))
        own.spend(given[-1])
    assert [grant.error_rate for grant in given] == [0.005] * 10 + [0, 0, 0.005]
    assert own.to_json() == {"budget": 0.05, "share": 0.005, "spent": 0.05, "n_comparisons": 10}


def test_an_overdrawn_budget_covers_only_the_oldest_and_a_damaged_line_takes_a_share():
    own = account(dict.fromkeys("abc", 0.025))
    assert [own.offer("old", name).error_rate for name in "abcd"] == [0.025, 0.025, 0, 0]
    assert [account({}, n_unknown).offer("old", "a").error_rate for n_unknown in (9, 10)] == [0.005, 0]


def test_a_rerun_spends_nothing_and_new_predictions_under_an_old_name_do(study):
    first = judged(study, {"a": 1}, **BUDGET)
    (criterion,) = first["candidates"]["a"]["criteria"]
    assert (first["candidates"]["a"]["verdict"], rates(first)) == ("replace", {"a": 0.02})
    assert criterion["allowance"]["multiplier"] == pytest.approx(-np.log(0.02))
    reach_at_95 = np.hypot(criterion["difference"] - criterion["ci_low"], criterion["unseen_loss"])
    assert criterion["worst_case"] < criterion["difference"] - reach_at_95

    again = judged(study, {"a": 1, "renamed": 1}, others={"subgroups": ["site"]}, **BUDGET)
    assert again["error_budget"] == first["error_budget"]
    assert again["candidates"]["a"]["criteria"] == first["candidates"]["a"]["criteria"]

    last = judged(study, {"a": 2, "b": 3}, **BUDGET)
    assert (rates(last), last["error_budget"]["spent"]) == ({"a": 0.02, "b": 0}, 0.04)
    assert [entry["verdict"] for entry in last["candidates"].values()] == ["replace", "inconclusive"]
    first_screen, _, rest = study.report("results.md").partition("\n## ")
    assert "its error budget is spent" in first_screen and "2 comparisons have spent 4%" in first_screen
    assert "Bonferroni" in rest and "No correction was made for the number of candidates" not in rest
    schema = json.loads((CHECKOUT / "schemas" / "ledger.schema.json").read_text())
    history = ledger.read(study.results / "s" / "ledger.jsonl")
    assert history.n_broken == 0
    for entry in history.entries:
        jsonschema.validate(entry, schema)


@pytest.mark.slow
def test_a_comparison_from_before_the_budget_keeps_its_verdict_and_counts_in_full(study):
    before = judged(study, {"a": 1})
    assert "error_budget" not in before and "Error budget" not in study.report()
    after = judged(study, {"a": 1, "b": 2, "c": 3}, error_budget=0.06, planned_candidates=3)
    assert rates(after) == {"a": 0.025, "b": 0.02, "c": 0}
    assert after["candidates"]["a"]["criteria"] == before["candidates"]["a"]["criteria"]
    assert rates(judged(study, {"b": 2}, margin=0.4, error_budget=0.06, planned_candidates=3)) == {"b": 0}


@pytest.mark.slow
def test_the_budget_carries_over_between_real_runs(study):
    assert write(study, {"a": 1, "b": 2}, enforce=True, **BUDGET).run().returncode == 0
    done = write(study, {"a": 1, "b": 3}, enforce=True, **BUDGET).run()
    assert done.returncode == 1 and "used up the error budget" in done.stdout + done.stderr
    assert rates(read_result(study.results / "s" / "release.json")) == {"a": 0.02, "b": 0}


def test_too_few_resamples_for_a_share_are_refused(study):
    assert "resamples: 2000" in write(study, {"a": 1}, resamples=100, error_budget=0.05).refusal()


@pytest.mark.parametrize("keys", [{"planned_candidates": 3}, {"error_budget": 5}, {"error_budget": 0}])
def test_a_budget_that_means_nothing_is_refused(study, keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        load_config(write(study, {"a": 1}, **keys).config)


@pytest.mark.slow
def test_twelve_candidates_at_the_margin_seldom_yield_a_replacement():
    rng = np.random.default_rng(0)
    without_budget, with_budget = release_errors.any_false_replacement(rng, 300, by_failures=False)
    assert without_budget > 0.15 and 0 < with_budget <= 0.075
