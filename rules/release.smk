rule compare_models:
    """Holds each candidate against its baseline, on the same patients and the same resamples."""
    input:
        ticket=layout.RELEASE_TICKET,
        design=layout.DESIGN_GROUP.files(),
        models=lambda wildcards: RUN.of_models(wildcards.assessment, layout.METRICS, layout.GATE_RECORD),
    output:
        record=layout.RELEASE_RECORD,
        comparison=layout.COMPARISON,
        patients=layout.CHANGED_PATIENTS,
        release=layout.RELEASE,
    log:
        layout.log("compare_models"),
    group:
        "conclude"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=STEP,
    shell:
        "{params.step:q} release {wildcards.assessment:q} 3>&2 >{log:q} 2>&1"
