# A model of the StarCraft II economy, not the game. The score is the minerals gathered in 12 minutes.
_target_: rlsweep.envs.Economy
name: economy  # in plots, tables and MLflow
reward: all_bases  # whose minerals a second are learned from; the published last_base pays more for doing nothing
feedback_weight: 0.0  # of the model's own praise and blame for each action; the published weight is 1
reward_scale: 0.001  # keeps values near what a network can output; logged returns are not scaled
masked: true  # impossible actions cannot be chosen; false makes them no-ops
