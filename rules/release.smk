rule compare_models:
    """Compares each candidate with its baseline, on the same patients and the same resamples."""
    input:
        settings=RUN.settings("compare_models"),
        cohort=paths.COHORT,
        audit=paths.AUDIT_RECORD,
        design=paths.DESIGN_RECORD,
        measurements=RUN.each(paths.MEASUREMENTS),
        gates=RUN.each(paths.GATE_RECORD),
        scores=RUN.each(paths.SCORES),
        replicates=RUN.each(
            paths.METRICS_REPLICATES,
            paths.CALIBRATION_REPLICATES,
            paths.UNCERTAINTY_REPLICATES,
            paths.SALIENCY_REPLICATES,
            paths.MONITORING_REPLICATES,
        ),
    output:
        comparison=paths.COMPARISON,
        changed_patients=paths.CHANGED_PATIENTS,
        verdicts=paths.RELEASE,
        record=paths.RELEASE_RECORD,
    log:
        paths.log("compare_models"),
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
        ledger=paths.LEDGER,
    shell:
        "{params.step:q} release --settings {input.settings:q} --cohort {input.cohort:q}"
        " --audit {input.audit:q} --design {input.design:q} --measurements {input.measurements:q}"
        " --gates {input.gates:q} --scores {input.scores:q} --replicates {input.replicates:q}"
        " --ledger {params.ledger:q}"
        " --comparison {output.comparison:q} --changed-patients {output.changed_patients:q}"
        " --verdicts {output.verdicts:q} --record {output.record:q} 3>&2 >{log:q} 2>&1"
