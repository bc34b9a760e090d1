# Paths are relative to the folder of this file. To use an optional line, remove the # before it.
# Check the file and your data with `medassay check`, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_prognosis:
    task: survival
    cases: cases.csv # one row per case, with the columns case_id, patient_id, split (train, val, test), time, event
    # The event is 1 if it was observed, and 0 if follow-up was censored.
    # columns: {time: OS_months, event: died} # if your columns have other names; use `censored` if 1 means censored

    # Use one of the next two lines to say how the data were split. Otherwise the leakage audit fails (MISSING_SEED).
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    units: years # of the time column and of the horizon
    horizon: 5 # the time by which the risk is judged; or a list, with a column such as risk_5 for each
    # outcome: recurrence or death # what the report calls the event
    # risk_groups: 2 # the number of Kaplan-Meier curves, cut at quantiles of the scores (the default is 3)
    # subgroups: {site: site, age: {column: age, bins: [40, 60]}}

    # paper: true # also writes the tables, figures, Methods and checklist for a paper
    models:
      v1:
        predictions: predictions.csv # with the columns case_id and score
        scores: probability # the risk of the event by the horizon; or score, which is higher for an earlier event
      # v2: {predictions: predictions_v2.csv}

    # To test whether v2 may replace v1, give a non-inferiority margin: the largest loss that you would accept.
    # release: {baseline: v1, metric: c_index, margin: 0.02}
