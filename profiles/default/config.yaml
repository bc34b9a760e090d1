# Snakemake reads this beside the Snakefile, so a bare `snakemake` behaves as `medassay run` does.
keep-going: true # a crash in one model or assessment does not stop the others
rerun-incomplete: true # the run after a kill recovers by itself
