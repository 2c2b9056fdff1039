# @package _global_
# Each step of this environment takes 1 ms of CPU.
defaults:
  - override /algorithm: a2c
  - override /environment: gymnasium
  - override /preset: none

environment:
  id: toy_envs:Busy-v0
algorithm:
  normalise_observations: false
  normalise_rewards: false
