# Paths are relative to the folder of this file.
# Check your inputs with `medassay check` on this file first, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_organs:
    task: segmentation
    cases: cases.csv # one row per case, with the columns case_id, patient_id and split (train, val or test)
    # splits: splits_final.json # nnU-Net's folds, instead of `cases`; add `evaluate_on: val` for its cross-validation
    # One label map per case, named after the case: NIfTI, NRRD, MHA, PNG, TIFF, npy or DICOM SEG.
    # Or one folder per case, with a file for each structure, or with an RTSTRUCT and its series.
    reference: labels

    # Say how the data were split, by removing the # from one of the next two lines.
    # Without either, the leakage audit fails with MISSING_SEED.
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    # structures: {1: liver, 2: tumour} # or nnU-Net's dataset.json; by default, every label found is scored
    # resample: nearest # if the predictions are on another voxel grid than the reference
    # lesions: {match: {iou: 0.1}} # also count the lesions that were found, missed and falsely predicted
    # nsd_tolerance_mm: 2 # the contour error that a clinician would accept; needed for the normalised surface Dice
    # surface: border # the convention for surface distances: border (MONAI), pooled (MedPy) or area (DeepMind)
    # spacing: [0.5, 0.5] # the pixel size in mm, for PNG, TIFF and npy files
    # images: images # used to search for duplicate images, and shown behind the contours of the worst cases
    # subgroups: {site: site, age: {column: age, bins: [40, 60]}}
    # paper: true # also write the tables, figures, Methods text and checklist for a paper

    models:
      v1:
        predictions: predictions # in any of the same forms
        # structures: {liver: 5, tumour: 6} # this model's own labels or names, if they differ
