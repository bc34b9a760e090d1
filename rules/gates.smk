rule write_manifest:
    """Gathers every stage's numbers, and declares those that have a value."""
    input:
        metrics=layout.METRICS_RECORD,
        calibration=layout.CALIBRATION_RECORD,
        stages=lambda wildcards: RUN.stages_of(wildcards.assessment, wildcards.model),
        downstream=lambda wildcards: RUN.downstream_of(wildcards.assessment),
        cohort=layout.COHORT,
    output:
        metrics=report(layout.METRICS, category="{assessment}", labels={"file": "metrics.csv of {model}"}),
        manifest=layout.MANIFEST,
    log:
        layout.model_log("write_manifest"),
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
        "{params.step:q} manifest {wildcards.assessment:q} {wildcards.model:q} >{log:q} 2>&1"


rule gate_metrics:
    """Checks that the declared metrics suit the task."""
    input:
        manifest=layout.MANIFEST,
        record=layout.CALIBRATION_RECORD,
    output:
        record=layout.GATE_RECORD,
        gate=layout.METRICS_GATE,
    log:
        layout.model_log("gate_metrics"),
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
        "{params.step:q} gate_metrics {wildcards.assessment:q} {wildcards.model:q} >{log:q} 2>&1"


rule audit_design:
    """Adds to the declared design's verdicts those that need results: events, shortcuts and seeds."""
    input:
        ticket=layout.DESIGN_TICKET,
        audit=layout.AUDIT_RECORD,
        models=lambda wildcards: RUN.of_models(wildcards.assessment, layout.METRICS, layout.GATE_RECORD),
    output:
        record=layout.DESIGN_RECORD,
        gate=layout.DESIGN_GATE,
    log:
        layout.log("audit_design"),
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
        "{params.step:q} design {wildcards.assessment:q} >{log:q} 2>&1"
