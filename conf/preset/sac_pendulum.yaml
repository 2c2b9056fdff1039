# @package _global_
# From RL Baselines3 Zoo.
total_steps: 20_000
algorithm:
  replay_size: 100_000
  warm_up_steps: 100
  exploration_persistence: 0.0
  learning_rate: 1.0e-3
  normalise_observations: false
  normalise_rewards: false
