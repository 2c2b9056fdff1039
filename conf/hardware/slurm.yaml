# Each group of runs is a task of a Slurm job array. Needs the slurm extra, and runs_dir on a file system that the nodes share.
defaults:
  - auto
  - _self_

executor: slurm  # or local, to try the tasks on this machine
partition: null  # null takes the cluster's default
minutes: 60  # a task's time limit; one that reaches it saves, requeues and continues
cores: 1  # for each task
memory_gb: 4  # for each task
gpus: 0  # for each task
tasks: 16  # groups are split until there are this many
sbatch: {}  # more options: +hardware.sbatch.account=NAME
