# The full tour, all on synthetic data: `medassay run --tour`. It assesses:
# - four kinds of classification on one cohort, each with two releases of a model;
# - synthetic imitations of three MedMNIST data sets;
# - automatic segmentation, interactive segmentation and denoising of scans;
# - two detectors, boxes derived from heat maps, and saliency maps on radiographs;
# - two releases of a model that estimates the ejection fraction;
# - models of the time to recurrence;
# - a deployment study.
output_dir: results
bootstrap: {resamples: 2000, seed: 0, level: 0.95}
demo: {seed: 0, patients: 3000} # generates the synthetic files whose paths start with demo:

assessments:
  effusion:
    task: binary
    cases: demo:cases.csv
    columns: {label: effusion}
    split_seed: 0
    positive: 1
    threshold: {sensitivity: 0.9}
    prevalence: 0.03
    design: &internal
      intended_use: triage
      headline_metric: auroc
      tier: internal
      claim: internal
      comparator: the last release
      test_set_used_for: evaluation
      preprocessing_fit_on: train
    subgroups: {site: site, sex: sex, age: {column: age, bins: [40, 60]}}
    release:
      baseline: v1
      metric: auroc
      margin: 0.02
      criteria:
        - {metric: sensitivity, margin: 0.1}
        - {metric: auroc, margin: 0.05, subgroup: site}
    models:
      v1: {predictions: "demo:effusion_v1.csv"}
      v2: {predictions: "demo:effusion_v2.csv"}

  findings:
    task: multilabel
    cases: demo:cases.csv
    columns: {label: findings}
    negative_label: No Finding
    split_seed: 0
    threshold: youden
    subgroups: {site: site}
    design: *internal
    models:
      v1: {predictions: "demo:findings_v1.csv", scores: logit}
      v2: {predictions: "demo:findings_v2.csv", scores: logit}

  pneumonia:
    task: multiclass
    cases: demo:cases.csv
    columns: {label: pneumonia_type}
    classes: [normal, bacterial, viral]
    split_seed: 0
    subgroups: {site: site}
    design: *internal
    models:
      v1: {predictions: "demo:pneumonia_v1.csv", recipe: baseline}
      v2: {predictions: "demo:pneumonia_v2.csv", recipe: baseline}

  oedema:
    task: ordinal
    cases: demo:cases.csv
    columns: {label: oedema_grade}
    classes: [none, mild, moderate, severe]
    split_seed: 0
    subgroups: {site: site}
    design: *internal
    models:
      v1: {predictions: "demo:oedema_v1.npz"}
      v2: {predictions: "demo:oedema_v2.npz"}

  medmnist_binary:
    medmnist: {flag: pneumoniamnist, size: 64, root: "demo:medmnist"}
    export: {splits: [val, test], postfix: png, montage: 5}
    models:
      run1: {predictions: "demo:medmnist/pneumoniamnist_64_test@run1.csv"}

  medmnist_multilabel:
    medmnist: {flag: chestmnist, root: "demo:medmnist"}
    models:
      run1: {predictions: "demo:medmnist/chestmnist_test@run1.csv"}

  medmnist_3d:
    medmnist: {flag: fracturemnist3d, root: "demo:medmnist"}
    export: {splits: [val], postfix: gif, montage: 3}
    models:
      run1: {predictions: "demo:medmnist/fracturemnist3d_test@run1.csv"}

  organs:
    task: segmentation
    cases: demo:scans/cases.csv
    split_seed: 0
    reference: demo:scans/labels
    images: demo:scans/images
    structures: demo:scans/dataset.json
    nsd_tolerance_mm: 5
    subgroups: {scanner: scanner}
    release: {baseline: v1, metric: dice, margin: 0.02, criteria: [{metric: hd95, margin: 5}]}
    models:
      v1: {predictions: "demo:scans/v1"}
      v2: {predictions: "demo:scans/v2"}

  clicking:
    task: interactive
    cases: demo:scans/cases.csv
    split_seed: 0
    reference: demo:scans/labels
    structures: demo:scans/dataset.json
    nsd_tolerance_mm: 5
    interactive:
      budget: 10
      arms:
        simulated: {prompts: click, stopping_rule: ten clicks, target: 0.9, seeds: 0}
        human: {prompts: [click, scribble], stopping_rule: ten clicks, target: 0.9, seeds: 0}
    models:
      tool: {predictions: "demo:scans/clicks.csv", masks: "demo:scans/clicked"}

  denoising:
    task: generative
    cases: demo:scans/cases.csv
    split_seed: 0
    reference: demo:scans/full_dose
    data_range: 255
    regions: {masks: "demo:scans/regions", signal: 1, background: 2}
    downstream: liver_after_denoising
    models:
      blur: {predictions: "demo:scans/blur"}
      light: {predictions: "demo:scans/light", visual_scores: "demo:scans/visual_scores.csv"}

  liver_after_denoising:
    task: segmentation
    cases: demo:scans/cases.csv
    split_seed: 0
    reference: demo:scans/liver
    structures: {1: liver}
    spacing: 4
    nsd_tolerance_mm: 5
    models:
      blur: {predictions: "demo:scans/liver_in_blur"}
      light: {predictions: "demo:scans/liver_in_light"}

  lesions:
    task: detection
    cases: demo:radiographs/cases.csv
    split_seed: 0
    reference: demo:radiographs/boxes.csv
    images: demo:radiographs/images
    match: {iou: 0.3}
    threshold: 0.6
    subgroups: {view: view}
    release: {baseline: v1, metric: wafroc, margin: 0.03}
    models:
      v1: {predictions: "demo:radiographs/v1.csv"}
      v2: {predictions: "demo:radiographs/v2.csv"}

  localization:
    task: detection
    protocol: chestxray8
    cases: demo:radiographs/cases.csv
    split_seed: 0
    reference: demo:radiographs/boxes.csv
    only_annotated: true
    image_size: 96
    models:
      cam: {predictions: "demo:radiographs/maps.npz"}

  attribution:
    task: multilabel
    cases: demo:radiographs/cases.csv
    split_seed: 0
    negative_label: No Finding
    images: demo:radiographs/images
    explainability: {reference: "demo:radiographs/boxes.csv"}
    models:
      cam:
        predictions: demo:radiographs/scores.csv
        saliency:
          method: synthetic maps
          maps: demo:radiographs/maps.npz
          model_randomization: demo:radiographs/random_weights.npz
          data_randomization: demo:radiographs/shuffled_labels.npz
          deletion: demo:radiographs/deletion.csv

  ejection_fraction:
    task: regression
    cases: demo:echocardiograms/cases.csv
    columns: {label: ejection_fraction}
    split_seed: 0
    units: percentage points
    tolerance: [5, 10]
    subgroups: {device: device}
    design: {<<: *internal, intended_use: post_hoc, headline_metric: mae}
    uncertainty: {conformal: {coverage: 0.9}}
    release: {baseline: v1, metric: mae, margin: 0.5, criteria: [{metric: bias, margin: 1}]}
    models:
      v1: {predictions: "demo:echocardiograms/v1.csv"}
      v2: {predictions: "demo:echocardiograms/v2.csv"}

  recurrence:
    task: survival
    cases: demo:survival/cases.csv
    split_seed: 0
    outcome: recurrence
    units: years
    horizon: [2, 5]
    risk_groups_from: tuning
    subgroups: {site: site, sex: sex}
    design: {intended_use: post_hoc, headline_metric: c_index, tier: internal, study: prediction_model}
    release: {baseline: v1, metric: c_index, margin: 0.02, criteria: [{metric: brier@5, margin: 0.01}]}
    models:
      stage: {predictions: "demo:survival/stage.csv", scores: score, cut_points: [2, 3]}
      v1: {predictions: "demo:survival/v1.csv"}
      v2: {predictions: "demo:survival/v2.csv"}

  deployment:
    task: multiclass
    cases: demo:deployment/cases.csv
    split_source: temporal
    subgroups: {view: view}
    design:
      intended_use: triage
      headline_metric: auroc
      tier: silent
      claim: deployment
      study: early_clinical
      comparator: the reporting radiologist
      test_set_used_for: evaluation
      preprocessing_fit_on: train
      monitoring:
        recalibration_trigger: a calibration slope outside 0.8 to 1.2 in a quarter
        withdrawal_trigger: an AUROC under 0.75 in a quarter
        subgroup_audit: by view, each quarter
    uncertainty:
      conformal: {coverage: 0.9}
      ensemble: {members: "demo:deployment/members.csv", seeds: [1, 2, 3, 4, 5]}
      mc_dropout: {passes: "demo:deployment/passes.csv"}
      ood: {method: energy, held_out: "demo:deployment/ood.csv"}
      selective: {coverage: 0.8}
      shift: external
    waivers:
      COVERAGE_BELOW_TARGET: The external site is shifted on purpose, to show this verdict.
    models:
      v3: {predictions: "demo:deployment/model.csv", scores: logit}
