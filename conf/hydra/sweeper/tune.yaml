# Optuna's TPE over interval() and choice(), for the best mean final score. Needs the tune extra.
_target_: hydra_plugins.rlsweep_plugins.TuningSweeper
params: null  # overrides to search, for experiment files; the command line beats them
trials: 64
batch: 16  # trials that are proposed at once, and train together
seeds: 3  # for each trial, counting from `seed`; sweeping seed lists them instead
finalists: 3  # the best trials, which are trained again for the score that is reported
final_seeds: 5  # for each of those, none of them used in the search
sampler_seed: 0
