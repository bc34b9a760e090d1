"""Small cross-validations, as their authors save them."""

import numpy as np
import pandas as pd

from studies import binary_tables


def out_of_fold_tables(patients=90, seed=0):
    """Cases with a `fold` and no split, and one out-of-fold score for each."""
    cases, _ = binary_tables(patients, seed)
    cases = cases.drop(columns="split").assign(fold=cases.patient_id.str[3:].astype(int) // 3 % 3)
    return cases, scores_of(cases, seed)


def scores_of(cases, seed):
    logit = 1.8 * cases.label - 1 + np.random.default_rng(seed + 100).normal(size=len(cases))
    return pd.DataFrame({"case_id": cases.case_id, "score": np.round(1 / (1 + np.exp(-logit)), 4)})


def save_monte_carlo(study, cases, *, models=("m",)):
    """Saves CLAM's split files and a file of scores for each fold. Returns every prediction with its case's row."""
    patients, rows = cases.patient_id.unique(), []
    for fold in range(3):
        drawn = np.random.default_rng(fold).permutation(patients)
        split_of = dict.fromkeys(drawn, "train") | dict.fromkeys(drawn[:30], "val") | dict.fromkeys(drawn[50:], "test")
        splits = cases.patient_id.map(split_of)
        lists = {split: pd.Series(list(cases.case_id[splits == split])) for split in ("train", "val", "test")}
        study.save(f"splits_{fold}.csv", pd.DataFrame(lists).to_csv())
        for number, model in enumerate(models):
            scores = scores_of(cases, 10 * number + fold)[splits != "train"]
            study.save(f"{model}/fold_{fold}.csv", scores)
            rows.append(scores.merge(cases.assign(split=splits)).assign(fold=fold, model=model))
    return pd.concat(rows, ignore_index=True)
