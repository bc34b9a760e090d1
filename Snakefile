# medassay audits saved predictions, measures them by patient, gates the claims and writes a report.
# Run it with `snakemake --cores 4 [--configfile FILE]`, or as a module of your own workflow (docs/module.md).

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

HERE = Path(str(workflow.current_basedir)).resolve()
ENVIRONMENT = HERE / "config" / "environment.yaml"

# A checkout runs its own package, installed or not.
sys.path.insert(0, str(HERE / "workflow_scripts"))

from medassay.pipeline import handlers
from medassay.pipeline.launch import open_run

RUN = open_run(workflow, config)
paths = RUN.paths


# The rules' paths then start at the results folder, whose own path may so hold any character.
if RUN.works_in_results:

    workdir: RUN.root


wildcard_constraints:
    assessment=r"\w[^/]*",
    model=r"\w[^/]*",
    batch=r"\d+",


rule all:
    input:
        RUN.all_files(),


include: "rules/start.smk"
include: "rules/demo.smk"
include: "rules/cohort.smk"
include: "rules/audit.smk"
include: "rules/metrics.smk"
include: "rules/calibration.smk"
include: "rules/uncertainty.smk"
include: "rules/explainability.smk"
include: "rules/monitoring.smk"
include: "rules/gates.smk"
include: "rules/release.smk"
include: "rules/readers.smk"
include: "rules/export.smk"
include: "rules/report.smk"


onstart:
    handlers.on_start(workflow, RUN)


onsuccess:
    handlers.on_success(workflow, RUN)


onerror:
    handlers.on_error(workflow, RUN)
