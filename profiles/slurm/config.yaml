# medassay run CONFIG --profile slurm, or snakemake --profile profiles/slurm. It needs: pip install 'medassay[cluster]'
executor: slurm
jobs: 50
cores: 400 # over all jobs
max-threads: 8
local-cores: 2
retries: 2 # each retry asks for that much more memory and time
latency-wait: 30
keep-going: true
rerun-incomplete: true
# On a cluster without accounting, add: --slurm-status-command squeue --slurm-no-account
# default-resources:
#   slurm_partition: short
#   slurm_account: my_lab
