rule score_batch:
    """Compares some of one model's masks or images with their references."""
    input:
        settings=RUN.settings("score_batch"),
        predictions=RUN.user_files("score_batch"),
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        audit=paths.AUDIT_RECORD,
    output:
        record=paths.BATCH_RECORD,
        fingerprint=paths.BATCH_FINGERPRINT,
    log:
        paths.model_log("score_batch_{batch}"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=RUN.step,
        scored_cases=paths.SCORED_CASES,
    shell:
        "{params.step:q} batch --settings {input.settings:q} --cohort {input.cohort:q}"
        " --all-cases {input.all_cases:q} --audit {input.audit:q} --scored-cases {params.scored_cases:q}"
        " --record {output.record:q} --fingerprint {output.fingerprint:q} 3>&2 >{log:q} 2>&1"


rule score_cases:
    """Joins one model's predictions, or its scored batches, to the cohort."""
    input:
        settings=RUN.settings("score_cases"),
        predictions=RUN.user_files("score_cases"),
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        audit=paths.AUDIT_RECORD,
        batches=RUN.each(paths.BATCH_RECORD),
    output:
        per_case=paths.PER_CASE,
        scores=paths.SCORES,
        record=paths.SCORES_RECORD,
        fingerprint=paths.SCORES_FINGERPRINT,
    log:
        paths.model_log("score_cases"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=RUN.step,
        scored_cases=paths.SCORED_CASES,
        listing=paths.MODEL_LISTING,
    shell:
        "{params.step:q} scores --settings {input.settings:q} --cohort {input.cohort:q}"
        " --all-cases {input.all_cases:q} --audit {input.audit:q} --batches {input.batches:q}"
        " --scored-cases {params.scored_cases:q} --listing {params.listing:q} --per-case {output.per_case:q}"
        " --scores {output.scores:q} --record {output.record:q} --fingerprint {output.fingerprint:q}"
        " >{log:q} 2>&1"


rule compute_metrics:
    """Fixes thresholds on the tuning split, then estimates the task's metrics with patient-level intervals."""
    input:
        settings=RUN.settings("compute_metrics"),
        images=RUN.user_files("compute_metrics"),
        cohort=paths.COHORT,
        audit=paths.AUDIT_RECORD,
        scores_record=paths.SCORES_RECORD,
        scores=paths.SCORES,
    output:
        replicates=paths.METRICS_REPLICATES,
        record=paths.METRICS_RECORD,
        fingerprint=paths.METRICS_FINGERPRINT,
    log:
        paths.model_log("compute_metrics"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: RUN.measuring_threads
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} metrics --settings {input.settings:q} --cohort {input.cohort:q}"
        " --audit {input.audit:q} --scores-record {input.scores_record:q} --scores {input.scores:q}"
        " --replicates {output.replicates:q} --record {output.record:q} --fingerprint {output.fingerprint:q}"
        " 3>&2 >{log:q} 2>&1"
