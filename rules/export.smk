rule export_medmnist:
    """Writes a MedMNIST data set as picture files. Standard error is left out of the log, since it shows progress."""
    input:
        ticket=layout.EXPORT_TICKET,
        generated=RUN.demo_files(),
    output:
        record=layout.EXPORT_RECORD,
    log:
        layout.log("export_medmnist"),
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=RUN.memory("images"),
        runtime=RUN.minutes("images"),
    params:
        step=STEP,
    shell:
        "{params.step:q} export {wildcards.assessment:q} 3>&2 >{log:q}"
