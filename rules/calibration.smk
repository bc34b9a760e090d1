rule assess_calibration:
    """Estimates the calibration intercept, slope and curve, the Brier score and ECE."""
    input:
        record=layout.METRICS_RECORD,
        scores=layout.SCORES,
        cohort=layout.COHORT,
    output:
        record=layout.CALIBRATION_RECORD,
    log:
        layout.model_log("assess_calibration"),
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
        "{params.step:q} calibration {wildcards.assessment:q} {wildcards.model:q} 3>&2 >{log:q} 2>&1"
