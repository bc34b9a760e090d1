rule assess_uncertainty:
    """Measures conformal prediction, sampled predictions, OOD detection and abstention, and checks the manifest of the results."""
    input:
        settings=RUN.settings("assess_uncertainty"),
        predictions=RUN.user_files("assess_uncertainty"),
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        audit=paths.AUDIT_RECORD,
        scores_record=paths.SCORES_RECORD,
        scores=paths.SCORES,
    output:
        per_case=paths.PER_CASE_UNCERTAINTY,
        manifest=paths.UNCERTAINTY_MANIFEST,
        gate=paths.UNCERTAINTY_GATE,
        replicates=paths.UNCERTAINTY_REPLICATES,
        record=paths.UNCERTAINTY_RECORD,
        fingerprint=paths.UNCERTAINTY_FINGERPRINT,
    log:
        paths.model_log("assess_uncertainty"),
    group:
        "measure"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} uncertainty --settings {input.settings:q} --cohort {input.cohort:q}"
        " --all-cases {input.all_cases:q} --audit {input.audit:q} --scores-record {input.scores_record:q}"
        " --scores {input.scores:q} --per-case {output.per_case:q} --manifest {output.manifest:q}"
        " --gate {output.gate:q} --replicates {output.replicates:q} --record {output.record:q}"
        " --fingerprint {output.fingerprint:q} 3>&2 >{log:q} 2>&1"
