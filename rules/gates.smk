rule write_manifest:
    """Gathers every stage's numbers, and lists the metrics that have a value in the manifest."""
    input:
        settings=RUN.settings("write_manifest"),
        cohort=paths.COHORT,
        scores_record=paths.SCORES_RECORD,
        stage_records=RUN.each(
            paths.METRICS_RECORD,
            paths.CALIBRATION_RECORD,
            paths.UNCERTAINTY_RECORD,
            paths.SALIENCY_RECORD,
            paths.MONITORING_RECORD,
        ),
        downstream_designs=RUN.each_downstream(paths.DESIGN_RECORD),
        downstream_cohorts=RUN.each_downstream(paths.COHORT),
    output:
        metrics=report(paths.METRICS, category="{assessment}", labels={"file": "metrics.csv of {model}"}),
        subgroup_differences=paths.SUBGROUP_DIFFERENCES,
        sites=paths.SITES,
        manifest=paths.MANIFEST,
        measurements=paths.MEASUREMENTS,
    log:
        paths.model_log("write_manifest"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("light"),
        runtime=RUN.minutes("light"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} manifest --settings {input.settings:q} --cohort {input.cohort:q}"
        " --scores-record {input.scores_record:q} --stage-records {input.stage_records:q}"
        " --downstream-designs {input.downstream_designs:q}"
        " --downstream-cohorts {input.downstream_cohorts:q} --metrics {output.metrics:q}"
        " --subgroup-differences {output.subgroup_differences:q} --sites {output.sites:q}"
        " --manifest {output.manifest:q} --measurements {output.measurements:q} >{log:q} 2>&1"


rule gate_metrics:
    """Checks that the declared metrics suit the task."""
    input:
        settings=RUN.settings("gate_metrics"),
        supplied_manifest=RUN.user_files("gate_metrics"),
        manifest=paths.MANIFEST,
        measurements=paths.MEASUREMENTS,
    output:
        gate=paths.METRICS_GATE,
        record=paths.GATE_RECORD,
        fingerprint=paths.GATE_FINGERPRINT,
    log:
        paths.model_log("gate_metrics"),
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("light"),
        runtime=RUN.minutes("light"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} gate_metrics --settings {input.settings:q} --manifest {input.manifest:q}"
        " --measurements {input.measurements:q} --gate {output.gate:q} --record {output.record:q}"
        " --fingerprint {output.fingerprint:q} >{log:q} 2>&1"


rule audit_design:
    """Compares the declared design with the splits, and with the results: events, shortcuts and seeds."""
    input:
        settings=RUN.settings("audit_design"),
        cohort=paths.COHORT,
        audit=paths.AUDIT_RECORD,
        measurements=RUN.each(paths.MEASUREMENTS),
        gates=RUN.each(paths.GATE_RECORD),
        scores=RUN.each(paths.SCORES),
    output:
        gate=paths.DESIGN_GATE,
        record=paths.DESIGN_RECORD,
    log:
        paths.log("audit_design"),
    group:
        RUN.concluding_group
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} design --settings {input.settings:q} --cohort {input.cohort:q}"
        " --audit {input.audit:q} --measurements {input.measurements:q} --gates {input.gates:q}"
        " --scores {input.scores:q} --gate {output.gate:q} --record {output.record:q} >{log:q} 2>&1"
