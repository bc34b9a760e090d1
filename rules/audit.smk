rule audit_pixels:
    """Looks for the same image, or nearly, on both sides of a split, and compares DICOM identifiers."""
    input:
        settings=RUN.settings("audit_pixels"),
        images=RUN.user_files("audit_pixels"),
        cohort_record=paths.COHORT_RECORD,
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
    output:
        record=paths.PIXELS_RECORD,
        fingerprint=paths.PIXELS_FINGERPRINT,
    log:
        paths.log("audit_pixels"),
    group:
        "audit"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} pixels --settings {input.settings:q} --cohort-record {input.cohort_record:q}"
        " --cohort {input.cohort:q} --all-cases {input.all_cases:q} --record {output.record:q}"
        " --fingerprint {output.fingerprint:q} 3>&2 >{log:q} 2>&1"


rule audit_leakage:
    """Looks for patients on both sides of a split. While it fails, later rules write no numbers."""
    input:
        settings=RUN.settings("audit_leakage"),
        trained_on=RUN.user_files("audit_leakage"),
        cohort_record=paths.COHORT_RECORD,
        cohort=paths.COHORT,
        all_cases=paths.ALL_CASES,
        pixels=RUN.each(paths.PIXELS_RECORD),
    output:
        gate=paths.SPLIT_GATE,
        record=paths.AUDIT_RECORD,
        fingerprint=paths.AUDIT_FINGERPRINT,
    log:
        paths.log("audit_leakage"),
    group:
        "audit"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=RUN.memory("tables"),
        runtime=RUN.minutes("tables"),
    params:
        step=RUN.step,
    shell:
        "{params.step:q} audit --settings {input.settings:q} --cohort-record {input.cohort_record:q}"
        " --cohort {input.cohort:q} --all-cases {input.all_cases:q} --pixels {input.pixels:q}"
        " --gate {output.gate:q} --record {output.record:q} --fingerprint {output.fingerprint:q}"
        " >{log:q} 2>&1"
