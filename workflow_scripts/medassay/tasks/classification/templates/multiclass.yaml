# Paths are relative to the folder of this file. To use an optional line, remove the # before it.
# Check the file and your data with `medassay check`, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_classes:
    task: multiclass
    cases: cases.csv # one row per case, with the columns case_id, patient_id, split (train, val, test), label
    # columns: {case: Image, patient: MRN, label: Diagnosis} # if your columns have other names

    # Use one of the next two lines to say how the data were split. Otherwise the leakage audit fails (MISSING_SEED).
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    # classes: [normal, bacterial, viral] # the default is the classes found in the labels
    # unit: slide_id # combines the cases of each slide; or patient, or any other column
    # aggregate: mean # how their scores are combined; or max, vote or {top_k: 3}
    # subgroups: {site: site, age: {column: age, bins: [40, 60]}}

    # paper: true # also writes the tables, figures, Methods and checklist for a paper
    models:
      v1:
        predictions: predictions.csv # case_id and one column per class, such as prob_normal
        scores: probability # or logit, score (any number that is higher for a positive case) or call (the class alone)
