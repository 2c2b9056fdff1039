# @package _global_
# From RL Baselines3 Zoo, but with its one update for every four steps spread over eight environments.
total_steps: 10_000_000
algorithm:
  updates: 2
  batch_size: 32
  warm_up_steps: 100_000
  n_step: 1
  huber_delta: 1.0
  double_q: false
  target_interval: 1000
  final_epsilon: 0.01
  exploration_fraction: 0.1
  exploration_persistence: 0.0
  learning_rate: 1.0e-4
  learning_rate_decay: constant
  normalise_observations: false
