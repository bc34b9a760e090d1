rule build_report:
    """Writes the report, whether the gates passed or not, and the paper's files. It adds to the ledger."""
    input:
        settings=RUN.settings("build_report"),
        cohort_record=paths.COHORT_RECORD,
        cohort=paths.COHORT,
        pixels=RUN.each(paths.PIXELS_RECORD),
        audit=paths.AUDIT_RECORD,
        export=RUN.each(paths.EXPORT_RECORD),
        measurements=RUN.each(paths.MEASUREMENTS),
        gates=RUN.each(paths.GATE_RECORD),
        design=paths.DESIGN_RECORD,
        release=RUN.each(paths.RELEASE_RECORD),
        analyses=RUN.each(paths.READERS_RECORD),
        downstream=RUN.each_downstream(paths.BRIEF),
        fingerprints=RUN.fingerprints,
        results=RUN.results,
    output:
        report=report(paths.REPORT, category="{assessment}", labels={"file": "report.html"}),
        summary=report(paths.SUMMARY, category="{assessment}", labels={"file": "results.md"}),
        site_summary=paths.SITE_SUMMARY,
        provenance=paths.PROVENANCE,
        brief=paths.BRIEF,
        outcome=paths.OUTCOME,
    log:
        paths.log("build_report"),
    group:
        RUN.concluding_group
    conda:
        ENVIRONMENT
    threads: RUN.drawing_threads
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=RUN.step,
        export_folder=paths.EXPORT_FOLDER,
        figures=paths.FIGURES,
        figures_listing=paths.FIGURES_LISTING,
        paper=paths.PAPER,
        paper_listing=paths.PAPER_LISTING,
        ledger=paths.LEDGER,
        logbooks=paths.LOGBOOKS,
    shell:
        "{params.step:q} report --settings {input.settings:q} --cohort-record {input.cohort_record:q}"
        " --cohort {input.cohort:q} --pixels {input.pixels:q} --audit {input.audit:q}"
        " --export {input.export:q} --measurements {input.measurements:q} --gates {input.gates:q}"
        " --design {input.design:q} --release {input.release:q} --downstream {input.downstream:q}"
        " --analyses {input.analyses:q}"
        " --fingerprints {input.fingerprints:q} --results {input.results:q}"
        " --export-folder {params.export_folder:q} --figures {params.figures:q}"
        " --figures-listing {params.figures_listing:q} --paper {params.paper:q}"
        " --paper-listing {params.paper_listing:q} --ledger {params.ledger:q} --report {output.report:q}"
        " --logbooks {params.logbooks:q}"
        " --summary {output.summary:q} --provenance {output.provenance:q} --brief {output.brief:q}"
        " --site-summary {output.site_summary:q} --outcome {output.outcome:q} >{log:q} 2>&1"


rule enforce:
    """Fails the run if a gate failed or an input was refused. It comes last, so every report exists by then."""
    input:
        settings=RUN.settings("enforce"),
        outcomes=RUN.each(paths.OUTCOME),
    output:
        passed=paths.PASSED,
    log:
        paths.run_log("enforce"),
    retries: 0  # a failed gate would only fail again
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
        "{params.step:q} enforce --settings {input.settings:q} --outcomes {input.outcomes:q}"
        " --passed {output.passed:q} 3>&2 >{log:q} 2>&1"
