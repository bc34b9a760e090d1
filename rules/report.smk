rule build_report:
    """Writes the report, whether the gates passed or not."""
    input:
        ticket=layout.REPORT_TICKET,
        cohort=layout.COHORT_GROUP.files(),
        design=layout.DESIGN_GROUP.files(),
        export=lambda wildcards: RUN.export_of(wildcards.assessment),
        models=lambda wildcards: RUN.of_models(wildcards.assessment, *layout.MODEL_GROUP.files()),
        stages=lambda wildcards: RUN.stages_of(wildcards.assessment),
    output:
        outcome=layout.OUTCOME,
        report=layout.REPORT,
        summary=layout.SUMMARY,
        provenance=layout.PROVENANCE,
    log:
        layout.log("build_report"),
    conda:
        ENVIRONMENT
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
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
    shell:
        "{params.step:q} enforce >{log:q} 2>&1"
