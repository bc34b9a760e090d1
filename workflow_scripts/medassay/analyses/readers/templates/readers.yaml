# Paths are relative to the folder of this file. To use an optional line, remove the # before it.
# Check the file and your data with `medassay check`, and then analyse the study with `medassay run`.
output_dir: results

assessments:
  my_reader_study:
    task: binary # or multilabel, multiclass, ordinal, regression
    cases: cases.csv # one row per case, with the columns case_id, patient_id and label
    split_source: external # or internal, if the cases are from the hospitals that the model was trained on
    # columns: {reader: Radiologist, arm: Session} # if your columns have other names

    readers:
      ratings: ratings.csv # with the columns case_id, reader and rating; or with a column for each reader
      # baseline: unaided # required if a column `arm` says how each case was read, such as unaided or aided
      # margin: 0.05 # the loss against the readers that must be ruled out, for a claim of "as good as"
      # enforce: true # fails the run unless that is shown
      # threshold: 4 # the lowest rating that is a positive call, for sensitivity and specificity
      # scale: [1, 2, 3, 4a, 4b, 4c, 5] # if the ratings are not all numbers
      # made_reference: [reader_1] # the readers who helped to make the labels

    # paper: true # also writes the tables, figures and Methods for a paper
    models: # leave this out to compare only the arms, or to measure only the readers' agreement
      v1:
        predictions: predictions.csv # with the columns case_id and score
        # threshold: 0.4 # fixed beforehand; readers who give calls are compared with the model at this threshold
