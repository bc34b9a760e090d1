rule build_cohort:
    """Reads the cases, their splits, labels and subgroups, once for all later rules."""
    input:
        ticket=layout.COHORT_TICKET,
        generated=RUN.demo_files(),
    output:
        record=layout.COHORT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    log:
        layout.log("build_cohort"),
    group:
        "audit"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=STEP,
    shell:
        "{params.step:q} cohort {wildcards.assessment:q} >{log:q} 2>&1"
