rule audit_leakage:
    """Looks for patients on both sides of a split. While it fails, later rules write no numbers."""
    input:
        ticket=layout.COHORT_TICKET,
        record=layout.COHORT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.AUDIT_RECORD,
        split=layout.SPLIT_GATE,
        design=layout.DESIGN_GATE,
    log:
        layout.log("audit_leakage"),
    conda:
        ENVIRONMENT
    params:
        step=STEP,
    shell:
        "{params.step:q} audit {wildcards.assessment:q} >{log:q} 2>&1"
