# Paths are relative to the folder of this file. To use an optional line, remove the # before it.
# Check the file and your data with `medassay check`, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_measurement:
    task: regression
    cases: cases.csv # one row per case, with the columns case_id, patient_id, split (train, val, test), label
    # columns: {case: Image, patient: MRN, label: BoneAge, score: Predicted} # if your columns have other names

    # Use one of the next two lines to say how the data were split. Otherwise the leakage audit fails (MISSING_SEED).
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    # units: months # of both the labels and the predictions; nothing is converted
    # tolerance: [6, 12] # the errors that are clinically acceptable; gives the proportion of cases within each
    # subgroups: {site: site, age: {column: age, bins: [40, 60]}}
    # uncertainty: {conformal: {coverage: 0.9}} # an interval around each prediction, calibrated on the validation set

    # paper: true # also writes the tables, figures, Methods and checklist for a paper
    models:
      v1:
        predictions: predictions.csv # with the columns case_id and score, which is the predicted value
      # v2: {predictions: predictions_v2.csv}

    # To test whether v2 may replace v1, give a non-inferiority margin: the largest loss that you would accept.
    # release: {baseline: v1, metric: mae, margin: 0.5}
