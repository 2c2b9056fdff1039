# @package _global_
defaults:
  - override /algorithm: a2c
  - override /environment: pong
  - override /preset: none

total_steps: 10_000_000
algorithm:
  num_envs: 16
  entropy_weight: 0.01
  value_weight: 0.25
  optimiser: rmsprop_tf
  normalise_observations: false
  normalise_rewards: false
