# @package _global_
defaults:
  - override /algorithm: sac
  - override /environment: half_cheetah
  - override /preset: none

total_steps: 1_000_000
algorithm:
  warm_up_steps: 1000  # the Zoo waits 10,000 steps; only the steps after the warm-up are timed
  exploration_persistence: 0.0
  normalise_observations: false
  normalise_rewards: false
