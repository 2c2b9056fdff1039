#!/usr/bin/env bash
# Runs a command beside a one-node Slurm, in network and process namespaces that have only loopback and end with it.
# Needs root, and Debian's slurm-wlm, munge and iproute2.
set -euo pipefail
if [[ $$ != 1 ]]; then
    exec unshare --net --uts --pid --mount-proc --fork --kill-child "$0" "$@"
fi
hostname localhost
ip link set lo up
ip address add 127.0.1.2/8 dev lo  # getaddrinfo ignores IPv4 if 127.0.0.1 is its only address
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"

mungekey --create --keyfile "$state/key"
munged --force --key-file "$state/key" --socket "$state/munge" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/seed"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES
END
echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"
slurmctld
slurmd
for _ in {1..60}; do
    [[ $(sinfo --noheader --format %t) == idle ]] && break
    sleep 0.5
done
[[ $(sinfo --noheader --format %t) == idle ]] || { tail "$state"/*.log; exit 1; }
"$@"
