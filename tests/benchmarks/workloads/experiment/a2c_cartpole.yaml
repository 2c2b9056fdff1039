# @package _global_
defaults:
  - override /algorithm: a2c
  - override /environment: cartpole
  - override /preset: none

total_steps: 500_000
algorithm:
  normalise_observations: false
  normalise_rewards: false
