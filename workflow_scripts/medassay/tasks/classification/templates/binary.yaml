# Paths are relative to the folder of this file. To use an optional line, remove the # before it.
# Check the file and your data with `medassay check`, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_finding:
    task: binary
    cases: cases.csv # one row per case, with the columns case_id, patient_id, split (train, val, test), label
    # columns: {case: Image, patient: MRN, label: Diagnosis} # if your columns have other names

    # Use one of the next two lines to say how the data were split. Otherwise the leakage audit fails (MISSING_SEED).
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    # positive: cancer # the label of the positive class; required unless the labels are 0/1 or true/false
    # finding: pleural effusion # what the report calls the positive class
    # threshold: {sensitivity: 0.9} # chosen on the validation set; or youden, or a number (the default is 0.5)
    # prevalence: 0.03 # the prevalence where the model will be used, for PPV and NPV
    # decision_thresholds: [0.05, 0.2] # the risks at which net benefit is given (the default is 0.1)
    # unit: slide_id # combines the cases of each slide; or patient, or any other column
    # aggregate: max # how their scores are combined; or mean, vote or {top_k: 3}
    # subgroups: {site: site, age: {column: age, bins: [40, 60]}}

    # paper: true # also writes the tables, figures, Methods and checklist for a paper
    models:
      v1:
        predictions: predictions.csv # with the columns case_id and score
        scores: probability # or logit, score (any number that is higher for a positive case) or call (the class alone)
      # v2: {predictions: predictions_v2.csv}

    # To test whether v2 may replace v1, give a non-inferiority margin: the largest loss that you would accept.
    # release: {baseline: v1, metric: auroc, margin: 0.02}
