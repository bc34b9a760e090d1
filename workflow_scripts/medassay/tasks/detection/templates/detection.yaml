# Paths are relative to the folder of this file.
# Check your inputs with `medassay check` on this file first, and then assess the model with `medassay run`.
output_dir: results

assessments:
  my_detector:
    task: detection
    # List every case here, including those without lesions.
    cases: cases.csv # one row per case, with the columns case_id, patient_id and split (train, val or test)
    # The reference standard can also be a COCO JSON file, a folder of YOLO files or a folder of masks.
    reference: lesions.csv # one row per lesion, with the columns case_id, x, y, w, h and, optionally, label

    # Say how the data were split, by removing the # from one of the next two lines.
    # Without either, the leakage audit fails with MISSING_SEED.
    # split_seed: 42 # the seed that you used for a random split
    # split_source: published # or temporal, or external

    # The rule for matching a predicted mark to a lesion. Every result depends on it, so choose it in advance.
    match: {iou: 0.1} # or {iobb: 0.1}, {distance: 10}, {distance: radius}, {mask_iou: 0.1}
    # protocol: luna16 # or coco, or picai: follow the rules of that benchmark, instead of `match`

    # ignore: ignore.csv # regions in which a mark does not count as a false positive
    # threshold: 0.5 # the lowest score at which your product shows a mark
    # images: images # used to search for duplicate images, and to show missed lesions and false positives
    # subgroups: {site: site}
    # paper: true # also write the tables, figures, Methods text and checklist for a paper

    models:
      v1:
        predictions: marks.csv # one row per mark, with the columns case_id, x, y, w, h, score and, optionally, label
