# Synthetic data, with the results that format version 1 wrote for it.
bootstrap: {resamples: 200}
assessments:
  effusion:
    task: binary
    cases: cases.csv
    split_seed: 1
    releases: releases/{model}.csv
    release: {baseline: v1, metric: auroc, margin: 0.05}
