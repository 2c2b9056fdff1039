# @package _global_
# The settings of lnpalmer/A2C. Its losses are sums over 80 samples and ours are means, which scales two values.
defaults:
  - override /algorithm: a2c
  - override /environment: pong
  - override /preset: none

total_steps: 40_000_000
algorithm:
  num_envs: 4
  rollout_steps: 20
  gamma: 0.99
  gae_lambda: 1.0
  value_weight: 0.25  # 0.5 on half the squared error
  entropy_weight: 0.01
  learning_rate: 3.0e-4
  max_gradient_norm: 0.5  # 40 / 80
  optimiser: adam
  optimiser_epsilon: 1.25e-10  # 1e-8 / 80
  normalise_observations: false
  normalise_rewards: false
evaluation:
  times: 40
