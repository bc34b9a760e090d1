rule generate_demo:
    """Writes the synthetic cohort and its predictions."""
    input:
        ticket=layout.DEMO_TICKET,
    output:
        record=layout.DEMO_DONE,
        notice=layout.DEMO_NOTICE,
        files=layout.DEMO_FILES,
    log:
        layout.DEMO_LOG,
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("light"),
        runtime=RUN.minutes("light"),
    params:
        step=STEP,
    shell:
        "{params.step:q} demo >{log:q} 2>&1"
