# @package _global_
total_steps: 120_000
algorithm:
  updates: 2
  warm_up_steps: 20_000
  exploration_fraction: 0.3
  exploration_persistence: 0.95  # independent random pushes almost never reach the goal
  target_interval: 400
  learning_rate: 2.0e-3
network:
  activation: relu
