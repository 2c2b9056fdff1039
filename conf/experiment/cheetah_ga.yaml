# @package _global_
# The settings of Lapan's batched genetic algorithm (Deep Reinforcement Learning Hands-On), with the elite re-tested
# as in Such et al. (2017).
defaults:
  - override /algorithm: ga
  - override /environment: half_cheetah
  - override /preset: none

total_steps: 100_000_000
algorithm:
  population: 2000
  parents: 10
  mutation: 0.005
  elite_candidates: 10
  elite_episodes: 30
  normalising_steps: 0
network:
  hidden: [64, 64]
  activation: tanh
  orthogonal: false
