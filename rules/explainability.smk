rule assess_saliency:
    """Measures one model's saliency maps, declares what they bear out, and gates that."""
    input:
        ticket=layout.SALIENCY_TICKET,
        audit=layout.AUDIT_RECORD,
        cohort=layout.COHORT,
        roster=layout.ROSTER,
    output:
        record=layout.SALIENCY_RECORD,
        per_map=layout.PER_MAP,
        report=layout.EXPLAINABILITY,
        gate=layout.EXPLAINABILITY_GATE,
    log:
        layout.model_log("assess_saliency"),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=STEP,
    shell:
        "{params.step:q} saliency {wildcards.assessment:q} {wildcards.model:q} 3>&2 >{log:q} 2>&1"
