# Searches over interval() and choice() for the best mean final score. Needs the tune extra.
_target_: hydra_plugins.rlsweep_plugins.TuningSweeper
params: null  # overrides to search, for experiment files; the command line beats them
add_ranges: false  # true, as in `rlsweep tune`, searches algorithm.search_space even if you give ranges of your own
minutes: null  # for the whole command; runs are shortened to fit, unless you set total_steps
trials: null  # the defaults among them; null is 64, or as many as fit the minutes
batch: 27  # trials that are proposed at once, and train together
rungs: 3  # a batch is ranked so many times, and its best third trains on to three times the steps; 1 stops none early
seeds: null  # for each trial, counting from `seed`; null is 3, or 1 if the minutes are short; sweeping seed lists them
finalists: 3  # the best trials, which are trained again beside the defaults; fewer if the minutes are short
final_seeds: 5  # for each of those, none of them used in the search
sampler: tpe  # or random
sampler_seed: 0
