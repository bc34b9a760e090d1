rule score_batch:
    """Compares some of one model's masks or images with their references."""
    input:
        ticket=layout.BATCH_TICKET,
        audit=layout.AUDIT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.BATCH_RECORD,
    log:
        layout.model_log("score_batch_{batch}"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=STEP,
    shell:
        "{params.step:q} batch {wildcards.assessment:q} {wildcards.model:q} {wildcards.batch} 3>&2 >{log:q} 2>&1"


rule score_cases:
    """Joins one model's predictions, or its scored batches, to the cohort."""
    input:
        ticket=layout.MODEL_TICKET,
        batches=lambda wildcards: RUN.batches_of(wildcards.assessment, wildcards.model),
        audit=layout.AUDIT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.SCORES_RECORD,
        scores=layout.SCORES,
        per_case=layout.PER_CASE,
    log:
        layout.model_log("score_cases"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=STEP,
    shell:
        "{params.step:q} scores {wildcards.assessment:q} {wildcards.model:q} >{log:q} 2>&1"


rule compute_metrics:
    """Fixes thresholds on the tuning split, then estimates the task's metrics with patient-level intervals."""
    input:
        record=layout.SCORES_RECORD,
        scores=layout.SCORES,
        cohort=layout.COHORT,
    output:
        record=layout.METRICS_RECORD,
    log:
        layout.model_log("compute_metrics"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=STEP,
    shell:
        "{params.step:q} metrics {wildcards.assessment:q} {wildcards.model:q} 3>&2 >{log:q} 2>&1"
