#!/usr/bin/env bash
# Runs a command beside a one-node Slurm, and stops that again. `make test-cluster` starts this in its own network
# namespace, so the daemons can reach nothing but its loopback.
set -euo pipefail

if [ "$(ip -o link show up | wc -l)" -ne 0 ]; then
    echo "Run this through make test-cluster, which gives it a network of its own." >&2
    exit 2
fi
state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
    scancel --user "$(id -un)" 2>/dev/null || true
    for pid in "${daemons[@]}"; do
        kill "$pid" 2>/dev/null || true
    done
    wait
    rm -rf "$state"
}

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo wants one address besides 127.0.0.1
mkdir "$state"/{controller,node,bin}
head -c 1024 /dev/urandom >"$state/munge.key"
chmod 600 "$state/munge.key"
export SLURM_CONF="$state/slurm.conf" MEDASSAY_TEST_SLURM=1
cat >"$SLURM_CONF" <<CONFIG
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MinJobAge=3600
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=all Nodes=localhost Default=YES State=UP
CONFIG
# The plugin's job step drops every SLURM_ variable before it calls srun.
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state/bin/srun"
chmod +x "$state/bin/srun"
export PATH="$state/bin:$PATH"

trap stop EXIT
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munge.pid" \
    --seed-file "$state/munge.seed" 2>"$state/munge.log" &
daemons+=($!)
sleep 1
slurmctld -D 2>/dev/null &
daemons+=($!)
slurmd -D -N localhost 2>/dev/null &
daemons+=($!)
for _ in $(seq 30); do
    if [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; then
        timeout --kill-after 20 1800 "$@"
        exit
    fi
    sleep 1
done
echo "Slurm did not start:" >&2
tail "$state"/*.log >&2
exit 1
