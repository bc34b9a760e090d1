rule audit_pixels:
    """Looks for the same picture, or nearly, on both sides of a split."""
    input:
        ticket=layout.COHORT_TICKET,
        record=layout.COHORT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.PIXELS_RECORD,
    log:
        layout.log("audit_pixels"),
    group:
        "audit"
    conda:
        ENVIRONMENT
    threads: lambda wildcards: RUN.audit_threads(wildcards.assessment)
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=STEP,
    shell:
        "{params.step:q} pixels {wildcards.assessment:q} 3>&2 >{log:q} 2>&1"


rule audit_leakage:
    """Looks for patients on both sides of a split. While it fails, later rules write no numbers."""
    input:
        ticket=layout.COHORT_TICKET,
        pixels=layout.PIXELS_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.AUDIT_RECORD,
        split=layout.SPLIT_GATE,
    log:
        layout.log("audit_leakage"),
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
        "{params.step:q} audit {wildcards.assessment:q} >{log:q} 2>&1"
