# @package _global_
defaults:
  - override /algorithm: sac
  - override /environment: pendulum
  - override /preset: none

total_steps: 100_000
algorithm:
  batch_size: 100
  warm_up_steps: 100
  exploration_persistence: 0.0
  learning_rate: 1.0e-3
  normalise_observations: false
  normalise_rewards: false
network:
  hidden: [64, 64]
  activation: relu
