"""What surrounds Snakemake's graph: where files go, what must rerun, and how a run ended."""
