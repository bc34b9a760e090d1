rule assess_uncertainty:
    """Measures conformal sets, sampled predictions, OOD detection and abstention, declares them, and gates that."""
    input:
        ticket=layout.UNCERTAINTY_TICKET,
        record=layout.SCORES_RECORD,
        scores=layout.SCORES,
        cohort=layout.COHORT,
    output:
        record=layout.UNCERTAINTY_RECORD,
        per_case=layout.PER_CASE_UNCERTAINTY,
        manifest=layout.UNCERTAINTY_MANIFEST,
        gate=layout.UNCERTAINTY_GATE,
    log:
        layout.model_log("assess_uncertainty"),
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
        "{params.step:q} uncertainty {wildcards.assessment:q} {wildcards.model:q} 3>&2 >{log:q} 2>&1"
