# For any scheduler with a submit command. Copy this folder, and put in yours. It needs: pip install 'medassay[cluster]'
executor: cluster-generic
cluster-generic-submit-cmd: sbatch --parsable --cpus-per-task={threads} --mem={resources.mem_mb} --time={resources.runtime} --output=.snakemake/job-%j.log
cluster-generic-cancel-cmd: scancel
# Without cluster-generic-status-cmd, Snakemake waits for ever on a job that the scheduler has killed.
jobs: 50
cores: 400 # over all jobs
max-threads: 8
local-cores: 2
retries: 2 # each retry asks for that much more memory and time
latency-wait: 30
keep-going: true
rerun-incomplete: true
