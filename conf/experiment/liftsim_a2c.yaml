# @package _global_
# The settings of PARL's LiftSim baseline. Its losses are sums over 500 samples and ours are means, which scales two
# values. Add hardware=distributed hardware.actors=5 for its actors.
defaults:
  - override /algorithm: a2c
  - override /environment: liftsim
  - override /preset: none

total_steps: 10_000_000_000
environment:
  view: baseline
  decision_interval: 1
  staggered: false  # as in the source; at mixed times of day it learns far more slowly
  costs: [7.5e-3, 2.5e-6, 0.025]  # 30, 0.01 and 100, over 4,000
algorithm:
  num_envs: 25
  rollout_steps: 5
  gamma: 0.998
  gae_lambda: 1.0
  value_weight: 0.25
  entropy_weight: 2.0e-4
  learning_rate: 1.0e-4
  learning_rate_decay: linear
  max_gradient_norm: 0.08  # 40 / 500
  optimiser: adam
  optimiser_epsilon: 2.0e-11  # 1e-8 / 500
  normalise_observations: false
  normalise_rewards: false
network:
  hidden: [512, 256, 128]
  activation: relu
  last_activation: tanh
  shared: true
evaluation:
  times: 100
