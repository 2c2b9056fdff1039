# @package _global_
defaults:
  - override /algorithm: a3c
  - override /environment: cartpole
  - override /preset: none

total_steps: 5_000_000
algorithm:
  normalise_observations: false
  normalise_rewards: false
