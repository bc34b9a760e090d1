# medassay audits saved predictions, measures them by patient, gates the claims and writes a report.
# Run it with: snakemake --cores 4 [--configfile FILE]

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

# A checkout runs its own package, installed or not.
sys.path.insert(0, str(Path(workflow.basedir) / "workflow_scripts"))

from medassay.workflow import layout
from medassay.snakefile import open_run, step_command

RUN = open_run(workflow)
STEP = step_command(workflow.deployment_settings)
ENVIRONMENT = Path(workflow.basedir) / "config" / "environment.yaml"


# Every path in the rules is relative to the results folder, so that its own path may hold any character.
workdir: RUN.root


wildcard_constraints:
    assessment=r"\w[^/]*",
    model=r"\w[^/]*",
    batch=r"\d+",


rule all:
    input:
        RUN.all_files(),
        layout.PASSED,


include: "rules/demo.smk"
include: "rules/cohort.smk"
include: "rules/audit.smk"
include: "rules/metrics.smk"
include: "rules/calibration.smk"
include: "rules/uncertainty.smk"
include: "rules/explainability.smk"
include: "rules/gates.smk"
include: "rules/release.smk"
include: "rules/export.smk"
include: "rules/report.smk"


onstart:
    RUN.start()


onsuccess:
    RUN.finish(failed=False)


onerror:
    RUN.finish(failed=True)
