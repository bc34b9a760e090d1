rule assess_calibration:
    """Estimates the calibration intercept, slope and curve, the Brier score and ECE."""
    input:
        settings=RUN.settings("assess_calibration"),
        cohort=paths.COHORT,
        audit=paths.AUDIT_RECORD,
        scores_record=paths.SCORES_RECORD,
        scores=paths.SCORES,
    output:
        replicates=paths.CALIBRATION_REPLICATES,
        record=paths.CALIBRATION_RECORD,
    log:
        paths.model_log("assess_calibration"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: RUN.measuring_threads
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} calibration --settings {input.settings:q} --cohort {input.cohort:q}"
        " --audit {input.audit:q} --scores-record {input.scores_record:q} --scores {input.scores:q}"
        " --replicates {output.replicates:q} --record {output.record:q} 3>&2 >{log:q} 2>&1"
