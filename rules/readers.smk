rule assess_readers:
    """Analyses a reader study: each arm and model against the baseline arm, and the readers' agreement."""
    input:
        settings=RUN.settings("assess_readers"),
        readings=RUN.user_files("assess_readers"),
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        audit=paths.AUDIT_RECORD,
        scores_records=RUN.each(paths.SCORES_RECORD),
        scores=RUN.each(paths.SCORES),
    output:
        performance=paths.READER_PERFORMANCE,
        comparison=paths.READER_COMPARISON,
        agreement=paths.READER_AGREEMENT,
        gate=paths.READERS_GATE,
        record=paths.READERS_RECORD,
        fingerprint=paths.READERS_FINGERPRINT,
    log:
        paths.log("assess_readers"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} readers --settings {input.settings:q} --cohort {input.cohort:q}"
        " --all-cases {input.all_cases:q} --audit {input.audit:q} --scores-records {input.scores_records:q}"
        " --scores {input.scores:q} --performance {output.performance:q} --comparison {output.comparison:q}"
        " --agreement {output.agreement:q} --gate {output.gate:q} --record {output.record:q}"
        " --fingerprint {output.fingerprint:q} 3>&2 >{log:q} 2>&1"
