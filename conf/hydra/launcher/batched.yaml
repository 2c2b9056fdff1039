# Trains jobs that differ only in seed or in rates and coefficients as one program, a group on each core.
_target_: hydra_plugins.rlsweep_plugins.BatchedLauncher
