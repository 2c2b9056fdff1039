# Hydra's grid syntax, with every job checked before any starts and a report however the sweep ends.
_target_: hydra_plugins.rlsweep_plugins.GridSweeper
params: null  # overrides to sweep, for experiment files; the command line beats them
