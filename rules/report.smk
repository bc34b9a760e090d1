rule build_report:
    """Writes the report, whether the gates passed or not."""
    input:
        ticket=layout.REPORT_TICKET,
        cohort=layout.COHORT_GROUP.files(),
        design=layout.DESIGN_GROUP.files(),
        further=lambda wildcards: RUN.groups_of(wildcards.assessment),
        models=lambda wildcards: RUN.of_models(wildcards.assessment, *layout.MODEL_GROUP.files()),
        stages=lambda wildcards: RUN.stages_of(wildcards.assessment),
    output:
        outcome=layout.OUTCOME,
        report=report(layout.REPORT, category="{assessment}", labels={"file": "report.html"}),
        summary=report(layout.SUMMARY, category="{assessment}", labels={"file": "results.md"}),
        provenance=layout.PROVENANCE,
    log:
        layout.log("build_report"),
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
        "{params.step:q} report {wildcards.assessment:q} >{log:q} 2>&1"


rule enforce:
    """Fails the run if a gate failed or an input was refused. It comes last, so every report exists by then."""
    input:
        ticket=layout.RUN_TICKET,
        outcomes=RUN.of_assessments(layout.OUTCOME),
    output:
        passed=layout.PASSED,
    log:
        layout.RUN_LOG,
    retries: 0  # a verdict is no accident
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
        "{params.step:q} enforce >{log:q} 2>&1"
