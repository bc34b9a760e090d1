rule monitor_model:
    """Measures each period against the baseline and extends the CUSUM charts. It adds to the model's logbook."""
    input:
        settings=RUN.settings("monitor_model"),
        predictions=RUN.user_files("monitor_model"),
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        audit=paths.AUDIT_RECORD,
        scores_record=paths.SCORES_RECORD,
        scores=paths.SCORES,
    output:
        periods=paths.MONITORING,
        cusum=paths.CUSUM,
        gate=paths.MONITORING_GATE,
        replicates=paths.MONITORING_REPLICATES,
        record=paths.MONITORING_RECORD,
        fingerprint=paths.MONITORING_FINGERPRINT,
    log:
        paths.model_log("monitor_model"),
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
        logbook=paths.LOGBOOK,
        witness=paths.LOGBOOK_WITNESS,
    shell:
        "{params.step:q} monitoring --settings {input.settings:q} --cohort {input.cohort:q}"
        " --all-cases {input.all_cases:q} --audit {input.audit:q} --scores-record {input.scores_record:q}"
        " --scores {input.scores:q} --logbook {params.logbook:q} --witness {params.witness:q}"
        " --periods {output.periods:q}"
        " --cusum {output.cusum:q} --gate {output.gate:q} --replicates {output.replicates:q}"
        " --record {output.record:q} --fingerprint {output.fingerprint:q} 3>&2 >{log:q} 2>&1"
